#include "bench/peers/connection.h"

#include <err.h>
#include <errno.h>
#include <sys/socket.h>

static int socket_fd;

void connection_start(int fd, bool accepted) {
	(void)accepted;
	socket_fd = fd;
}

bool connection_send(const void *data, size_t size) {
	return send(socket_fd, data, size, MSG_NOSIGNAL) > 0;
}

size_t connection_receive(void *buffer, size_t capacity) {
	const ssize_t got = recv(socket_fd, buffer, capacity, MSG_DONTWAIT);
	if (got == 0 || (got < 0 && errno != EAGAIN))
		errx(1, "the sender has gone");
	return got > 0 ? got : 0;
}
