// One worker of a traffic tester: it sends numbered frames at a set rate, counts those that arrive
// and may send them back. There are no credits and no resends, so loss shows.
#pragma once

#include "control/lab/raw/sequence.h"
#include "dataplane/transport/port.h"

#include <weir.h>

struct rte_mempool;

#define RAW_FRAMES_HELD (4 * PORT_BURST)
#define RAW_SIZES_MAX 12
#define RAW_FIRST_FLOW_PORT 49152
#define RAW_LETTER_TEXT 512 // fits the smallest MTU

// Not small numbers, so that other traffic rarely looks like ours.
enum raw_kind { RAW_DATA = 0xb0, RAW_QUESTION, RAW_ANSWER };

// Fits a 64-byte frame that has a VLAN tag. Little-endian.
struct raw_header {
	uint64_t number; // in its stream
	uint32_t trial;
	uint8_t kind;
	uint8_t stream; // the worker that made it
} __attribute__((packed));

// A question or an answer between the two ends' control threads, as it is on the wire. `trial`
// pairs the two, and `number` is an offset into the whole answer.
struct raw_letter {
	struct raw_header header;
	char text[RAW_LETTER_TEXT]; // ends with a zero
};

// Holds one letter between two threads.
struct raw_slot {
	_Alignas(64) atomic_bool full;
	struct raw_letter letter;
};

struct raw_order {
	uint32_t trial; // only its frames are counted
	bool reflects;
	uint64_t duration; // of sending; 0 only receives
	double rate;       // this worker's frames a second; 0 for no limit
	uint32_t flows;
	bool expects_frames; // if not, the port is read only now and then while sending
	uint32_t size_count;
	uint16_t sizes[RAW_SIZES_MAX]; // UDP payloads, taken in turn
};

// Of the current trial.
struct raw_counters {
	counter sent;
	counter sent_bytes; // of UDP payload
	counter send_time;
	counter busy_time;    // in steps that sent
	counter blocked_time; // in steps that found the port full
	counter received;     // each frame once
	counter received_bytes;
	counter first_arrival;
	counter last_arrival;
	counter reflected;
	counter reordered;
	counter duplicates;
};

struct tester {
	struct port_queue *port;
	struct rte_mempool *pool;
	struct port_route route;
	uint8_t index;
	uint32_t stream_count;
	struct sequence *streams;

	struct raw_order order;
	uint64_t start;
	uint64_t last_step;
	counter *last_spent; // where the time since `last_step` belongs
	uint64_t read_at;
	double forgiven; // frames that a stall has cost for good
	uint32_t flow;
	uint32_t next_size;

	_Alignas(64) struct raw_counters counters;
	_Alignas(64) const struct raw_order *_Atomic next_order; // NULL once it has been taken
	atomic_bool sending;                                     // clear it to end a trial early
	struct raw_slot inbox;
	struct raw_slot outbox;
};

// For a zeroed tester with its first five fields set.
int tester_init(struct tester *tester, struct weir_error *error);
void tester_free(struct tester *tester);
void tester_step(struct tester *tester, uint64_t now);

// Both are false if they can do nothing now.
bool raw_slot_put(struct raw_slot *slot, const void *letter, size_t size);
bool raw_slot_take(struct raw_slot *slot, struct raw_letter *letter);
