// One worker of a traffic tester: it sends numbered frames at a set rate, counts those that arrive
// and may send them back. There are no credits and no resends, so loss shows.
#pragma once

#include "dataplane/transport/ack_window.h"
#include "dataplane/transport/port.h"

#include <weir.h>

struct rte_mempool;

#define RAW_FRAMES_HELD (4 * PORT_BURST)
#define RAW_SIZES_MAX 12
#define RAW_FIRST_FLOW_PORT 49152
#define RAW_TEXT_PIECE 480 // so that a message fits the smallest MTU
#define RAW_WINDOW 65536   // frames of a stream among which duplicates are recognised

// The values are arbitrary, so that other traffic rarely looks like ours.
enum raw_kind { RAW_DATA = 0xb0, RAW_REQUEST = 0xb3, RAW_REPLY };

// What one end counts during a trial.
enum raw_count {
	// Each worker counts these, and a node's count is the sum.
	RAW_SENT,
	RAW_SENT_BYTES,   // of UDP payload
	RAW_BUSY_TIME,    // in steps that sent
	RAW_BLOCKED_TIME, // in steps that found the port full
	RAW_RECEIVED,     // duplicates aside
	RAW_RECEIVED_BYTES,
	RAW_REFLECTED,
	RAW_REORDERED,
	RAW_DUPLICATES,
	RAW_WORKER_COUNTS,
	RAW_SEND_TIME = RAW_WORKER_COUNTS,
	RAW_ARRIVAL_TIME, // from the first arrival to the last
	// The port and the device count these.
	RAW_DEVICE_SENT,
	RAW_PAUSE_FRAMES,
	RAW_LOST_IN_SENDER,
	RAW_LOST_AT_RX_RING,
	RAW_LOST_TO_RX_ERRORS,
	RAW_LOST_TO_EMPTY_POOL,
	RAW_COUNTS
};

// Fits a 64-byte frame that has a VLAN tag. Little-endian.
struct raw_header {
	uint64_t number; // in its stream
	uint32_t trial;
	uint8_t kind;
	uint8_t stream; // the worker that made it
} __attribute__((packed));

// A request or a reply between the two ends' control threads, as it is on the wire (see rpc.h).
// A reply has its request's header.number.
struct raw_message {
	struct raw_header header;
	uint8_t method;
	uint8_t reflects;
	uint32_t flows;
	uint32_t offset;     // of `text` in the whole text
	uint64_t quiet_time; // how long may pass before the next request
	union {
		uint64_t counts[RAW_COUNTS];
		char text[RAW_TEXT_PIECE]; // the last piece is the one that holds a zero
	};
};

// Passes one message from one thread to another.
struct raw_slot {
	_Alignas(64) atomic_bool full;
	struct raw_message message;
};

// The frames that have arrived from one sending worker.
struct raw_stream {
	uint64_t largest;
	uint64_t map[RAW_WINDOW / 64];
};

// Returns RAW_RECEIVED for a frame in order, RAW_REORDERED or RAW_DUPLICATES. A frame from before
// the window is taken to be reordered.
static inline enum raw_count raw_stream_add(struct raw_stream *stream, uint64_t number) {
	const enum packet_state state =
		window_check(stream->map, COUNT_OF(stream->map), stream->largest, number);
	if (state == PACKET_NEW)
		stream->largest =
			window_add(stream->map, COUNT_OF(stream->map), stream->largest, number);
	if (state == PACKET_RECEIVED)
		return RAW_DUPLICATES;
	return number < stream->largest ? RAW_REORDERED : RAW_RECEIVED;
}

// What a worker does in a trial.
struct raw_order {
	uint32_t trial; // only its frames are counted
	bool reflects;
	uint64_t duration; // how long to send; with 0 it only receives
	double rate;       // this worker's frames a second; 0 for no limit
	uint32_t flows;
	bool expects_frames; // if not, the port is read only now and then while sending
	uint32_t size_count;
	uint16_t sizes[RAW_SIZES_MAX]; // UDP payloads, taken in turn
};

// Of the current trial.
struct raw_counters {
	counter counts[RAW_WORKER_COUNTS];
	counter send_time;
	counter first_arrival;
	counter last_arrival;
};

struct tester {
	struct port_queue *port;
	struct rte_mempool *pool;
	struct port_route route;
	uint8_t index;
	uint32_t stream_count;
	struct raw_stream *streams; // zeroed, and owned by the caller

	struct raw_order order;
	uint64_t start;
	uint64_t last_step;
	counter *last_spent; // the counter to which the time since `last_step` is added
	uint64_t read_at;
	double skipped; // frames that were due during a stall, and will never be sent
	uint32_t flow;
	uint32_t next_size;

	_Alignas(64) struct raw_counters counters;
	_Alignas(64) const struct raw_order *_Atomic next_order; // NULL once it has been taken
	atomic_bool sending;                                     // clear it to end a trial early
	struct raw_slot inbox;
	struct raw_slot outbox;
};

// A tester starts zeroed but for its fields up to `streams`.
void tester_step(struct tester *tester, uint64_t now);

// These return false if the slot is full, or empty. `message` need not be aligned.
bool raw_slot_put(struct raw_slot *slot, const void *message);
bool raw_slot_take(struct raw_slot *slot, void *message);
