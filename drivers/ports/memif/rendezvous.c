#include "drivers/ports/memif/rendezvous.h"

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

int rendezvous_claim(
	struct rendezvous *place, const char *identity, bool server, struct weir_error *error) {
	place->claim_fd = -1;
	if (private_folder_open(&place->folder, error) != 0)
		return -1;
	snprintf(
		place->socket, sizeof(place->socket), "%s/memif-%016" PRIx64, place->folder.path,
		(uint64_t)XXH3_64bits(identity, strlen(identity)));
	snprintf(
		place->claim, sizeof(place->claim), "%s.%s", place->socket,
		server ? "server" : "client");
	place->claim_fd = lock_file(place->claim);
	if (place->claim_fd < 0 && errno == EWOULDBLOCK)
		return weir_fail(error, "this node of the job is already running on this machine");
	if (place->claim_fd < 0)
		return weir_fail(error, "cannot lock %s: %s", place->claim, strerror(errno));
	if (server)
		unlink(place->socket);
	return 0;
}

void rendezvous_leave(struct rendezvous *place) {
	if (place->claim_fd >= 0) {
		unlink(place->claim);
		close(place->claim_fd);
	}
	private_folder_close(&place->folder);
}
