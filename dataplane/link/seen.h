// The packets that have arrived lately. One bitmap is both the selective ack and the replay window.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/wire/wire.h"

enum sighting { SEEN_NOT, SEEN_ALREADY, SEEN_FORGOTTEN };

static inline enum sighting seen_check(const struct wire_ack *seen, uint64_t packet) {
	if (packet > seen->largest)
		return SEEN_NOT;
	if (seen->largest / 64 - packet / 64 >= ACK_WORDS)
		return SEEN_FORGOTTEN;
	return (seen->map[packet / 64 % ACK_WORDS] >> packet % 64) & 1 ? SEEN_ALREADY : SEEN_NOT;
}

// For a packet that is SEEN_NOT.
static inline void seen_add(struct wire_ack *seen, uint64_t packet) {
	if (packet > seen->largest) {
		uint64_t fresh_words = min_u64(packet / 64 - seen->largest / 64, ACK_WORDS);
		for (uint64_t word = 0; word < fresh_words; word++)
			seen->map[(packet / 64 - word) % ACK_WORDS] = 0;
		seen->largest = packet;
	}
	seen->map[packet / 64 % ACK_WORDS] |= UINT64_C(1) << packet % 64;
}
