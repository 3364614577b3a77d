// The task that owns each key of a batch, by the formula in key.h.
#pragma once

#include <stdint.h>

// `count` keys of one size, each `stride` bytes after the last.
struct key_run {
	const uint8_t *first;
	uint32_t count;
	uint32_t size;
	uint32_t stride;
};

// Writes `keys.count` routes.
void route_keys(struct key_run keys, uint32_t tasks, uint32_t *restrict routes);
