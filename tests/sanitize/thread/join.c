// ThreadSanitizer knows that a timed join orders the thread's end before what follows, but not
// under the name that takes a clock.
#include "drivers/os/clock.h"

#include <pthread.h>

int join_by(
	pthread_t thread, void **result, clockid_t clock,
	const struct timespec *deadline) __asm__("__wrap_pthread_clockjoin_np");

int join_by(pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline) {
	const struct timespec by_wall_clock = clock_span(
		deadline->tv_sec * SECOND + deadline->tv_nsec - clock_read(clock) +
		clock_read(CLOCK_REALTIME));
	return pthread_timedjoin_np(thread, result, &by_wall_clock);
}
