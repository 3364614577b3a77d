// The things that protocol code cannot compute. The simulator supplies seeded ones.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct world {
	uint64_t (*now)(struct world *world); // monotonic nanoseconds, above 0
	void (*random)(struct world *world, void *bytes, size_t size);
	uint64_t (*wall_time)(struct world *world); // nanoseconds since 1970; may jump either way
};
