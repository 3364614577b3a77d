// The packets that have arrived lately. One bitmap is both the selective ack and the replay window.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/transport/wire.h"

enum packet_state { PACKET_NEW, PACKET_RECEIVED, PACKET_TOO_OLD };

static inline enum packet_state
ack_window_check(const struct wire_ack *ack_window, uint64_t packet) {
	if (packet > ack_window->largest)
		return PACKET_NEW;
	if (ack_window->largest / 64 - packet / 64 >= ACK_WORDS)
		return PACKET_TOO_OLD;
	return (ack_window->map[packet / 64 % ACK_WORDS] >> packet % 64) & 1 ? PACKET_RECEIVED
									     : PACKET_NEW;
}

// For a packet that is PACKET_NEW.
static inline void ack_window_add(struct wire_ack *ack_window, uint64_t packet) {
	if (packet > ack_window->largest) {
		uint64_t fresh_words = min_u64(packet / 64 - ack_window->largest / 64, ACK_WORDS);
		for (uint64_t word = 0; word < fresh_words; word++)
			ack_window->map[(packet / 64 - word) % ACK_WORDS] = 0;
		ack_window->largest = packet;
	}
	ack_window->map[packet / 64 % ACK_WORDS] |= UINT64_C(1) << packet % 64;
}
