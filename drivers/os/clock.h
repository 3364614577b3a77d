#pragma once

#include "dataplane/base/units.h"

#include <time.h>

static inline uint64_t clock_read(clockid_t clock) {
	struct timespec time;
	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now(void) {
	return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_span(uint64_t nanoseconds) {
	return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}
