#include "drivers/os/waiter.h"

#include "drivers/os/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void wake(struct doorbell *doorbell) {
	eventfd_write(((struct waiter *)doorbell)->fd, 1);
}

int waiter_init(struct waiter *waiter, struct weir_error *error) {
	*waiter = (struct waiter){
		.doorbell.wake = wake, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	return waiter->fd < 0 ? weir_fail(error, "cannot make an eventfd: %s", strerror(errno)) : 0;
}

void waiter_free(struct waiter *waiter) {
	if (waiter->doorbell.wake != NULL && waiter->fd >= 0)
		close(waiter->fd);
}

void waiter_sleep(struct waiter *waiter, struct pollfd *fds, size_t count, uint64_t timeout) {
	fds[0] = (struct pollfd){.fd = waiter->fd, .events = POLLIN};
	if (!doorbell_sleep(&waiter->doorbell))
		timeout = 0;
	struct timespec span = clock_span(timeout);
	int ready = ppoll(fds, count, timeout == NEVER ? NULL : &span, NULL);
	doorbell_awake(&waiter->doorbell);
	for (size_t i = 0; ready < 0 && i < count; i++)
		fds[i].revents = 0;
	eventfd_t rings = 0;
	if (fds[0].revents != 0)
		eventfd_read(waiter->fd, &rings);
}
