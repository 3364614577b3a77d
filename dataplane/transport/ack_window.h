// The packets that have arrived lately. One bitmap is both the selective ack and the replay window.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/transport/wire.h"

enum packet_state { PACKET_NEW, PACKET_RECEIVED, PACKET_TOO_OLD };

// A window is a ring of `words` words, laid out as in struct wire_ack, and the largest packet in
// it.
typedef uint64_t window_word __attribute__((aligned(1)));

static inline enum packet_state
window_check(const window_word *map, uint64_t words, uint64_t largest, uint64_t packet) {
	if (packet > largest)
		return PACKET_NEW;
	if (largest / 64 - packet / 64 >= words)
		return PACKET_TOO_OLD;
	return (map[packet / 64 % words] >> packet % 64) & 1 ? PACKET_RECEIVED : PACKET_NEW;
}

// For a packet that is PACKET_NEW. Returns the new largest packet.
static inline uint64_t
window_add(window_word *map, uint64_t words, uint64_t largest, uint64_t packet) {
	const uint64_t fresh_words =
		packet > largest ? min_u64(packet / 64 - largest / 64, words) : 0;
	for (uint64_t word = 0; word < fresh_words; word++)
		map[(packet / 64 - word) % words] = 0;
	map[packet / 64 % words] |= UINT64_C(1) << packet % 64;
	return max_u64(largest, packet);
}

static inline enum packet_state ack_window_check(const struct wire_ack *ack, uint64_t packet) {
	return window_check(ack->map, ACK_WORDS, ack->largest, packet);
}

static inline void ack_window_add(struct wire_ack *ack, uint64_t packet) {
	ack->largest = window_add(ack->map, ACK_WORDS, ack->largest, packet);
}
