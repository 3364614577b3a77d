#include "drivers/ports/memif/socket_path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// Sets errno when it fails.
static int lock_file(const char *path) {
	for (;;) {
		struct stat status;
		const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
		if (fd < 0)
			return -1;
		const bool locked = flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0;
		// The last holder may have removed the file since it was opened.
		if (locked && status.st_nlink > 0)
			return fd;
		const int cause = errno;
		close(fd);
		errno = cause;
		if (!locked)
			return -1;
	}
}

int socket_path_lock(
	struct socket_path *path, const char *identity, bool server, struct weir_error *error) {
	path->lock_fd = -1;
	if (private_folder_open(&path->folder, error) != 0)
		return -1;
	snprintf(
		path->socket, sizeof(path->socket), "%s/memif-%016" PRIx64, path->folder.path,
		(uint64_t)XXH3_64bits(identity, strlen(identity)));
	snprintf(
		path->lock, sizeof(path->lock), "%s.%s", path->socket,
		server ? "server" : "client");
	path->lock_fd = lock_file(path->lock);
	if (path->lock_fd < 0 && errno == EWOULDBLOCK)
		return weir_fail(error, "this node of the job is already running on this machine");
	if (path->lock_fd < 0)
		return weir_fail(error, "cannot lock %s: %s", path->lock, strerror(errno));
	if (server)
		unlink(path->socket);
	return 0;
}

void socket_path_unlock(struct socket_path *path) {
	if (path->lock_fd >= 0) {
		unlink(path->lock);
		close(path->lock_fd);
	}
	private_folder_close(&path->folder);
}
