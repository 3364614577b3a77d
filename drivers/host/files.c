#include "drivers/host/files.h"

#include "dataplane/base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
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
	int cause = errno;
	close(fd);
	errno = cause;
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
