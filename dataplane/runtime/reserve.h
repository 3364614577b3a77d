// Takes room for a batch of packed records in their channels' open frames.
#pragma once

#include "dataplane/transport/send_stream.h"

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
