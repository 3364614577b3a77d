// Takes room for a batch of equal records in their channels' open frames.
#pragma once

#include <stdint.h>

// The free part of a channel's open frame; empty if there is none. These lie in an array of their
// own because the partitioner touches nothing else.
struct cursor {
	uint8_t *at;
	uint8_t *end;
};

struct reservation {
	struct cursor *cursors;
	uint32_t cursor_count;
	uint32_t record_size;
	uint32_t offset; // from a record's start to the place that is reported for it
};

// Record I goes to cursor `routes[I]`, and its place to `places[I]`. Stops at the first record that
// does not fit, and returns how many did.
uint32_t reserve_room(
	const struct reservation *reservation, const uint32_t *routes, uint32_t count,
	uint8_t **places);
