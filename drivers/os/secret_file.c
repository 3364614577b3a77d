#include "drivers/os/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int secret_file_open(const char *kind, const char *path, struct weir_error *error) {
	struct stat status;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) != 0)
		weir_reject(error, "cannot read the %s %s: %s", kind, path, strerror(errno));
	else if (S_ISDIR(status.st_mode))
		weir_reject(error, "cannot read the %s %s: %s", kind, path, strerror(EISDIR));
	else if (status.st_mode & (S_IROTH | S_IWOTH | S_IWGRP))
		weir_reject(
			error, "the %s %s is open to other users; run: chmod 600 '%s'", kind, path,
			path);
	else
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}
