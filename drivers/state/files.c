#include "drivers/state/files.h"

#include "dataplane/base/units.h"

#include "drivers/os/files.h"
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define READ_CHUNK (64 * KIB)

static bool is_table(const char *name) {
	return fnmatch("*.sst", name, FNM_PATHNAME) == 0;
}

// Options are set anew at each opening, and there is no write-ahead log.
static bool is_needed(const char *name) {
	return is_table(name) || fnmatch("MANIFEST-*", name, FNM_PATHNAME) == 0 ||
		strcmp(name, "CURRENT") == 0;
}

int files_each(
	const char *folder, kv_file_visitor *visit, void *context, struct weir_error *error) {
	DIR *entries = opendir(folder);
	if (entries == NULL)
		return file_fail(error, "list", folder);
	int result = 0;
	for (const struct dirent *entry;
	     result == 0 && (errno = 0, entry = readdir(entries)) != NULL;) {
		struct stat status;
		const char *name = entry->d_name;
		if (!is_needed(name))
			continue;
		result = fstatat(dirfd(entries), name, &status, 0) < 0
			? file_fail(error, "list", folder)
			: visit(context, &(struct kv_file){name, status.st_size, is_table(name)},
		                error);
	}
	if (result == 0 && errno != 0)
		result = file_fail(error, "list", folder);
	closedir(entries);
	return result;
}

int files_read(
	const char *folder, const char *name, keyed_sink *sink, void *context,
	struct weir_error *error) {
	char path[PATH_MAX];
	uint8_t chunk[READ_CHUNK];
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	FILE *file = fopen(path, "re");
	if (file == NULL)
		return file_fail(error, "read", path);
	int result = 0;
	for (size_t size; result == 0 && (size = fread(chunk, 1, sizeof(chunk), file)) > 0;)
		result = sink(context, (struct weir_bytes){chunk, size}, error);
	if (result == 0 && ferror(file))
		result = file_fail(error, "read", path);
	fclose(file);
	return result;
}

int files_add(
	const char *folder, const char *name, struct weir_bytes content, struct weir_error *error) {
	char path[PATH_MAX];
	if (!is_needed(name))
		return weir_fail(error, "%.200s is not the name of a RocksDB file", name);
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		return file_fail(error, "make", folder);
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	FILE *file = fopen(path, "wxe");
	if (file == NULL)
		return file_fail(error, "create", path);
	bool whole = fwrite(content.data, 1, content.size, file) == content.size;
	return fclose(file) == 0 && whole ? 0 : file_fail(error, "write", path);
}
