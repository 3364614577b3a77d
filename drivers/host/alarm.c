#include "drivers/host/alarm.h"

#include "drivers/host/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void wake(struct bell *bell) {
	eventfd_write(((struct alarm *)bell)->fd, 1);
}

int alarm_init(struct alarm *alarm, struct weir_error *error) {
	*alarm = (struct alarm){.bell.wake = wake, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	return alarm->fd < 0 ? weir_fail(error, "cannot make an eventfd: %s", strerror(errno)) : 0;
}

void alarm_free(struct alarm *alarm) {
	if (alarm->bell.wake != NULL && alarm->fd >= 0)
		close(alarm->fd);
}

void alarm_wait(struct alarm *alarm, struct pollfd *fds, size_t count, uint64_t timeout) {
	fds[0] = (struct pollfd){.fd = alarm->fd, .events = POLLIN};
	if (!bell_sleep(&alarm->bell))
		timeout = 0;
	struct timespec span = clock_span(timeout);
	int ready = ppoll(fds, count, timeout == NEVER ? NULL : &span, NULL);
	bell_awake(&alarm->bell);
	for (size_t i = 0; ready < 0 && i < count; i++)
		fds[i].revents = 0;
	eventfd_t rings = 0;
	if (fds[0].revents != 0)
		eventfd_read(alarm->fd, &rings);
}
