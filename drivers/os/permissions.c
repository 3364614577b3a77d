#include "drivers/os/permissions.h"

#include "drivers/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARING (S_ISGID | S_IWGRP)

static bool is_shared_folder(const char *path) {
	struct stat status;
	return stat(path, &status) == 0 && (status.st_mode & SHARING) == SHARING;
}

// A file system without modes refuses chmod, and its mount options decide, so the result does not
// matter here.
void share_private_file(int fd, const char *folder) {
	if (is_shared_folder(folder))
		fchmod(fd, 0660);
}

int create_private_file(const char *path) {
	char copy[PATH_MAX];
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd >= 0)
		share_private_file(fd, parent_of(path, copy));
	return fd;
}

int make_private_folder(const char *path) {
	char copy[PATH_MAX];
	int result = mkdir(path, 0700);
	if (result < 0 && errno == ENOENT && make_folders_above(path) == 0)
		result = mkdir(path, 0700);
	if (result == 0 && is_shared_folder(parent_of(path, copy)))
		chmod(path, S_ISGID | 0770);
	return result < 0 && errno != EEXIST ? -1 : sync_entry(path);
}

static int restrict_entry(const FTSENT *entry, mode_t forbidden) {
	const struct stat *status = entry->fts_statp;
	if ((entry->fts_info != FTS_D && entry->fts_info != FTS_F) || status->st_uid != geteuid() ||
	    (status->st_mode & forbidden) == 0)
		return 0;
	if (chmod(entry->fts_accpath, status->st_mode & ALLPERMS & ~forbidden) == 0)
		return 0;
	// A running job may have pruned the file, or the file system has no modes.
	return errno == ENOENT || errno == EPERM || errno == ENOTSUP || errno == ENOSYS ? 0 : -1;
}

int make_tree_private(const char *path, struct weir_error *error) {
	bool shared = is_shared_folder(path);
	FTS *tree = fts_open(
		(char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	if (tree == NULL)
		return file_fail(error, "list", path);
	int result = 0;
	for (FTSENT *entry; result == 0 && (entry = fts_read(tree)) != NULL;) {
		// The user may keep other things here, such as the job's output.
		if (entry->fts_level == 1 && strcmp(entry->fts_name, "log") != 0 &&
		    strcmp(entry->fts_name, "data") != 0)
			fts_set(tree, entry, FTS_SKIP);
		else if (restrict_entry(entry, shared ? S_IRWXO : S_IRWXG | S_IRWXO) < 0)
			result = file_fail(error, "change the mode of", entry->fts_path);
	}
	fts_close(tree);
	return result;
}

ssize_t secret_file_read(
	const char *kind, const char *path, char *text, size_t capacity, struct weir_error *error) {
	struct stat status;
	ssize_t size = -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool opened = fd >= 0 && fstat(fd, &status) == 0;
	if (opened && !S_ISDIR(status.st_mode) && (status.st_mode & (S_IROTH | S_IWOTH | S_IWGRP)))
		weir_reject(
			error, "the %s %s is open to other users; run: chmod 600 '%s'", kind, path,
			path);
	else if (!opened || (size = read(fd, text, capacity)) < 0)
		weir_reject(error, "cannot read the %s %s: %s", kind, path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return size;
}
