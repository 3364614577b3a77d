// What goes in a UDP datagram: a header, a body and a check. docs/wire.md is the specification.
// All numbers are little-endian.
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is read in place");

#define WIRE_PACKED __attribute__((packed))
#define WIRE_MAGIC 0x57
#define WIRE_VERSION 1
#define WIRE_CRC_SIZE 4
#define WIRE_TAG_SIZE 16
#define WIRE_DATAGRAM_MIN 548 // what every IPv4 path carries

enum wire_type {
	WIRE_HELLO = 1,
	WIRE_CONTROL,
	WIRE_DATA,
	WIRE_DATA_WINDOW_LIMITED, // data from a link that would send more if its window let it
};

// This header, and a hello's CRC, stay the same in every version, so a mismatch can be named.
struct WIRE_PACKED wire_header {
	uint8_t magic;
	uint8_t version;
	uint8_t type;
	uint8_t to_worker;
	uint8_t from_worker;
	uint16_t from_node;
	uint16_t size; // of the body; a datagram may be padded after the check
	uint32_t session;
	uint64_t packet; // from 1; never reused in a session
};

// ---- WIRE_HELLO ----

enum wire_hello_flag {
	HELLO_ASKING = 1 << 0, // answer me
	HELLO_BOUND = 1 << 1,  // I have a session, with `partner`
	HELLO_KEYED = 1 << 2,
};

enum job_part { PART_NAME, PART_NODES, PART_STAGES, PART_SETTINGS, JOB_PARTS };

struct WIRE_PACKED wire_token {
	uint8_t bytes[16];
};

struct WIRE_PACKED wire_hello {
	uint8_t flags;
	uint16_t to_node;
	uint16_t source_udp;  // send to me from this port, if you can; 0 for any
	uint32_t incarnation; // of the sender's attempt to run the job
	uint64_t job[JOB_PARTS];
	struct wire_token nonce;     // the sender's half of the session
	struct wire_token partner;   // with HELLO_BOUND, the other half
	struct wire_token challenge; // to be echoed, which proves that the answer is fresh
	struct wire_token echo;
	uint8_t mac[WIRE_TAG_SIZE]; // with HELLO_KEYED
};

// ---- WIRE_DATA ----

// What a payload holds. With a record size, it is packed records; without, `key_size` is one of:
enum payload_layout {
	LAYOUT_LISTED,      // whole records, each led by a record_sizes
	LAYOUT_FIRST,       // a long_record_sizes and the start of a record
	LAYOUT_DESCRIPTION, // the same, for a description of the stream
	LAYOUT_MORE,        // the next bytes of either
	LAYOUT_PARTIALS,    // as listed, each value a partial_header and a combiner's result
};

struct WIRE_PACKED payload_format {
	uint16_t key_size;
	uint16_t record_size;
};

struct WIRE_PACKED partial_header {
	uint64_t window;  // its start, in nanoseconds since 1970; the same throughout a frame
	uint32_t records; // that it stands for
};

struct WIRE_PACKED record_sizes {
	uint16_t key;
	uint16_t value;
};

struct WIRE_PACKED long_record_sizes {
	uint32_t key;
	uint32_t value;
};

struct WIRE_PACKED wire_data {
	uint32_t channel; // among the receiving worker's inputs
	uint32_t sequence;
	uint32_t barrier; // the last checkpoint whose cut lies before this frame
	uint8_t backlog;  // frames that wait behind this one, 255 for more
	struct payload_format format;
};

#define WIRE_DATA_OVERHEAD (sizeof(struct wire_header) + sizeof(struct wire_data))

// ---- WIRE_CONTROL: any number of notes, each a kind byte and its struct ----

enum wire_control_type {
	CONTROL_ACK = 1,
	CONTROL_PING,
	CONTROL_CREDIT,
	CONTROL_STATUS,
	CONTROL_CLOSE,
	CONTROL_PADDING,
	CONTROL_STALLED
};

#define ACK_WORDS 8
#define SHARE_UNIT 256

struct WIRE_PACKED wire_ack {
	uint64_t largest;
	uint32_t share; // frames that the peer may have in flight, in 1/SHARE_UNIT
	// Packet P is bit P % 64 of word P / 64 % ACK_WORDS, for the words up to that of `largest`.
	uint64_t map[ACK_WORDS];
};

// Credits and statuses hold absolute state, so the one in the latest packet says it all.
struct WIRE_PACKED wire_credit {
	uint32_t channel; // among the sending worker's outputs
	uint32_t limit;   // frames sent and credits returned may add up to this
	uint16_t fill;    // bytes to put in a frame
	uint16_t backlog_max;
	uint8_t recalls; // goes up by one to ask for unused credit back
};

enum barrier_kind {
	BARRIER_CANCEL,
	BARRIER_ALIGNED,
	BARRIER_AUTO, // aligned until it has taken too long
	BARRIER_UNALIGNED,
	BARRIER_AT_LEAST_ONCE,
	BARRIER_KINDS,
};

struct WIRE_PACKED wire_status {
	uint32_t channel;  // among the receiving worker's inputs
	uint32_t sealed;   // frames made so far
	uint32_t returned; // credits given up so far
	uint32_t barrier;  // the latest checkpoint; 0 for none
	uint32_t cut;      // frames before it
	uint8_t kind;      // enum barrier_kind
	uint8_t ended;     // `sealed` is final
};

enum close_reason { CLOSE_FINISHED, CLOSE_FAILED, CLOSE_REJECTED, CLOSE_STOPPED, CLOSE_RETRY };

struct WIRE_PACKED wire_close {
	uint8_t reason;
	uint32_t incarnation; // with CLOSE_RETRY, the next one
	char text[400];       // padded with zeros
};

// The heartbeat of a worker that an operator is holding up. It is not acknowledging anything.
struct WIRE_PACKED wire_blocked {
	uint16_t stage;
	uint16_t task;
	uint32_t turn; // tells one blockage from the next; 0 while it is too short to mention
};

// Sequence numbers and credit counts wrap.
static inline int32_t sequence_gap(uint32_t later, uint32_t earlier) {
	return (int32_t)(later - earlier);
}

static inline uint32_t sequence_max(uint32_t a, uint32_t b) {
	return sequence_gap(a, b) > 0 ? a : b;
}
