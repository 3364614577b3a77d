#include "drivers/host/files.h"

#include "dataplane/base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

int file_fail(struct weir_error *error, const char *verb, const char *path) {
	return weir_fail(error, "cannot %s %s: %s", verb, path, strerror(errno));
}

int write_all(int fd, struct weir_bytes bytes) {
	while (bytes.size > 0) {
		ssize_t written = write(fd, bytes.data, bytes.size);
		if (written >= 0)
			bytes_take(&bytes, written);
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

static void close_keeping_errno(int fd) {
	int cause = errno;
	close(fd);
	errno = cause;
}

static const char *parent_of(const char *path, char copy[PATH_MAX]) {
	snprintf(copy, PATH_MAX, "%s", path);
	return dirname(copy);
}

int sync_entry(const char *path) {
	char copy[PATH_MAX];
	int fd = open(parent_of(path, copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	int result = fsync(fd);
	close_keeping_errno(fd);
	return result;
}

int make_folders(const char *path) {
	int result = mkdir(path, 0777);
	if (result < 0 && errno == ENOENT && *path != '\0' && make_folders_above(path) == 0)
		result = mkdir(path, 0777);
	return result < 0 && errno != EEXIST ? -1 : sync_entry(path);
}

int make_folders_above(const char *path) {
	char copy[PATH_MAX];
	return make_folders(parent_of(path, copy));
}

static int await_lock(int fd) {
	while (flock(fd, LOCK_EX) < 0)
		if (errno != EINTR)
			return errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP ? 0 : -1;
	return 0;
}

// 1 if the file still has this name, else 0 or -1.
static int is_named(int fd, int folder, const char *name) {
	struct stat own;
	struct stat named;
	if (fstat(fd, &own) < 0 || fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ESTALE ? 0 : -1;
	return own.st_ino == named.st_ino;
}

int lock_file(int folder, const char *name) {
	// The holder removes the file, so those who waited for it start again.
	for (;;) {
		int fd = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
		if (fd < 0)
			return -1;
		int held = await_lock(fd) == 0 ? is_named(fd, folder, name)
			: errno == ESTALE      ? 0
					       : -1;
		if (held > 0)
			return fd;
		close_keeping_errno(fd);
		if (held < 0)
			return -1;
	}
}

void unlock_file(int folder, const char *name, int lock) {
	unlinkat(folder, name, 0);
	close(lock);
}
