#include "drivers/connectors/files/read/listing.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/connectors/files/files.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NOTES_MAX = 5 };

struct listing_walk {
	struct file_listing *listing;
	bool lists_all;
	size_t base_size;       // of the leading folders that names leave out
	bool takes_underscores; // the glob asks for such names
	size_t left_out;
	bool finished; // _SUCCESS was seen
	struct weir_error *error;
};

static int add(struct listing_walk *walk, const char *path, const struct stat *status) {
	struct file_listing *listing = walk->listing;
	char *copy = strdup(path);
	struct listed_file *file =
		(struct listed_file *)buffer_extend(&listing->memory, sizeof(*file));
	if (copy == NULL || file == NULL) {
		free(copy);
		return error_no_memory(walk->error);
	}
	const char *name = copy + strnlen(copy, walk->base_size);
	*file = (struct listed_file){
		copy,
		name + strspn(name, "/"),
		!S_ISREG(status->st_mode),
		{status->st_size, status->st_ino, status->st_mtim, status->st_ctim}};
	listing->files = (struct listed_file *)listing->memory.data;
	listing->count++;
	return 0;
}

// Hadoop, Spark and Flink keep logs and uncommitted output under names that start with an
// underscore. One with `=` is a partition's folder.
static bool is_bookkeeping(const char *name) {
	return name[0] == '_' && memchr(name, '=', strcspn(name, "/")) == NULL;
}

static bool is_left_out(const struct listing_walk *walk, const FTSENT *entry) {
	if (entry->fts_level > FTS_ROOTLEVEL)
		return is_bookkeeping(entry->fts_name);
	const char *name = entry->fts_path + strnlen(entry->fts_path, walk->base_size);
	for (; !walk->takes_underscores && *name != '\0'; name += strcspn(name, "/")) {
		name += strspn(name, "/");
		if (is_bookkeeping(name))
			return true;
	}
	return false;
}

static int visit(struct listing_walk *walk, FTS *tree, FTSENT *entry) {
	const char *slash = strrchr(entry->fts_path, '/');
	if (strcmp(slash != NULL ? slash + 1 : entry->fts_path, SUCCESS_FILE) == 0) {
		walk->finished = true;
		return 0;
	}
	if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
		return fts_set(tree, entry, FTS_SKIP);
	if (entry->fts_info != FTS_DP && !walk->lists_all && is_left_out(walk, entry)) {
		if (walk->left_out++ < NOTES_MAX)
			log_line(
				LOG_NOTE,
				"leaving out %s, as a name that starts with _ is not data",
				entry->fts_path);
		return fts_set(tree, entry, FTS_SKIP);
	}
	switch (entry->fts_info) {
	case FTS_F:
		return add(walk, entry->fts_path, entry->fts_statp);
	case FTS_D:
	case FTS_DP:
	case FTS_DC:
		return 0;
	case FTS_DEFAULT:
		return weir_fail(walk->error, "%s is not a regular file", entry->fts_path);
	default:
		return weir_fail(
			walk->error, "cannot read %s: %s", entry->fts_path,
			strerror(entry->fts_info == FTS_SLNONE ? ENOENT : entry->fts_errno));
	}
}

static int add_trees(struct listing_walk *walk, char *const *roots) {
	FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	if (tree == NULL)
		return weir_fail(walk->error, "cannot list %s: %s", roots[0], strerror(errno));
	int result = 0;
	for (FTSENT *entry = NULL; result == 0 && (entry = fts_read(tree)) != NULL;)
		result = visit(walk, tree, entry);
	if (result == 0 && errno != 0)
		result = weir_fail(walk->error, "cannot list %s: %s", roots[0], strerror(errno));
	fts_close(tree);
	return result;
}

// The size of the longest run of leading folders that exist as they are spelled.
static size_t literal_size(char *path) {
	size_t size = 0;
	for (char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
		struct stat status;
		*slash = '\0';
		bool exists = slash == path || stat(path, &status) == 0;
		*slash = '/';
		if (!exists)
			break;
		size = slash + 1 - path;
	}
	return size;
}

static int stop_unless_missing(const char *path, int cause) {
	(void)path;
	return cause != ENOENT && cause != ENOTDIR;
}

// Leading folders that exist are not treated as patterns, because the job's own folder may have
// brackets in its name.
static int add_matches(struct listing_walk *walk, const char *path) {
	// glob() treats `**` as one `*`, and would leave out the files at every other depth.
	if (strstr(path + walk->base_size, "**/") != NULL)
		return weir_fail(
			walk->error,
			"%s: ** is not supported; name the folder, which is read with its "
			"subfolders, or write */ for each level",
			path);
	walk->takes_underscores =
		path[walk->base_size] == '_' || strstr(path + walk->base_size, "/_") != NULL;
	struct buffer pattern = {0};
	for (size_t i = 0; i < walk->base_size; i++) {
		if (strchr("*?[\\", path[i]) != NULL)
			buffer_append(&pattern, "\\", 1);
		buffer_append(&pattern, &path[i], 1);
	}
	buffer_append(&pattern, path + walk->base_size, strlen(path + walk->base_size) + 1);
	glob_t found = {0};
	int status = pattern.failed
		? GLOB_NOSPACE
		: glob((const char *)pattern.data, GLOB_NOSORT, stop_unless_missing, &found);
	int result = 0;
	if (status == 0)
		result = add_trees(walk, found.gl_pathv);
	else if (status != GLOB_NOMATCH)
		result = weir_fail(walk->error, "cannot list %s: %s", path, strerror(errno));
	globfree(&found);
	buffer_free(&pattern);
	return result;
}

static int add_path(struct listing_walk *walk, char *path) {
	struct stat status = {.st_mode = S_IFIFO};
	if (strcmp(path, "-") == 0)
		return add(walk, path, &status);
	walk->base_size = literal_size(path);
	if (stat(path, &status) < 0) {
		if (errno == ENOENT && strpbrk(path + walk->base_size, "*?[") != NULL)
			return add_matches(walk, path);
		return weir_fail(walk->error, "cannot read %s: %s", path, strerror(errno));
	}
	if (!S_ISDIR(status.st_mode))
		return add(walk, path, &status);
	walk->base_size = strlen(path);
	return add_trees(walk, (char *[]){path, NULL});
}

static int by_name(const void *a, const void *b) {
	return strcmp(((const struct listed_file *)a)->name, ((const struct listed_file *)b)->name);
}

int listing_make(
	struct file_listing *listing, const char *path, bool lists_all, struct weir_error *error) {
	*listing = (struct file_listing){0};
	struct listing_walk walk = {listing, lists_all, .error = error};
	char *copy = strdup(path);
	int result = copy == NULL ? error_no_memory(error) : add_path(&walk, copy);
	free(copy);
	if (result < 0)
		return -1;
	if (listing->count == 0)
		return walk.finished ? 0 : weir_fail(error, "there are no files in %s", path);
	qsort(listing->files, listing->count, sizeof(*listing->files), by_name);
	return 0;
}

void listing_free(struct file_listing *listing) {
	for (size_t i = 0; i < listing->count; i++)
		free(listing->files[i].path);
	buffer_free(&listing->memory);
}
