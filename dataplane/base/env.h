// The clock and the random numbers. Protocol code gets them only from here, so that the simulator
// can supply its own.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct env {
	uint64_t (*now)(struct env *env); // monotonic nanoseconds, above 0
	void (*random)(struct env *env, void *bytes, size_t size);
	uint64_t (*wall_time)(struct env *env); // nanoseconds since 1970; may jump either way
};
