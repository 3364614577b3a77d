// The receiving end of a stream of messages. A function returns as its namesake in weir-transport.h
// does with a timeout of 0.
#pragma once

#include "dataplane/messages/stream_node.h"

#include <string.h>

// A message that outlives its place in the stream: either in a frame, or in `bytes`.
struct weir_kept {
	struct stream_node *owner;
	struct rte_mbuf *frame;
	struct list node; // these two are the caller's
	struct weir_bytes message;
	size_t capacity;
	_Alignas(16) uint8_t bytes[];
};

struct incoming {
	struct weir_stream base;
	// The unread part of the current frame. Only the receiving thread uses these two.
	const uint8_t *at;
	const uint8_t *end;
	atomic_bool needs_care; // the next call has more to do than take a message from the frame

	struct receive_stream stream;
	struct debloater debloater;
	uint64_t head_since; // when the stream's head frame could first be read; 0 before any read
	uint64_t messages_at_head; // the count at that time
	// The current frame is the stream's head, a copy of a frame, or a frame that a failure has
	// taken out of the stream.
	bool reads_head;
	uint8_t *frame_copy;
	struct rte_mbuf *dropped_head;

	struct weir_kept *assembly; // a message that spans frames, under way or just received
	uint32_t assembly_size;
	uint32_t assembled;
	struct weir_kept *event; // one that has not been received yet
	struct weir_kept *last_event;
	bool at_end; // the program has been told so
};

typedef uint32_t unaligned_size __attribute__((aligned(1)));

static inline struct incoming *as_incoming(struct weir_stream *stream) {
	return (struct incoming *)stream;
}

// Takes a message that lies whole in the current frame. It uses nothing that another thread
// changes, so it needs no lock.
static inline bool incoming_take_whole(struct incoming *in, struct weir_message *message) {
	const size_t left = in->end - in->at;
	uint32_t size = 0;
	if (left < MESSAGE_HEADER)
		return false;
	// Read once, since another process can change a frame in shared memory.
	size = *(const volatile unaligned_size *)in->at;
	if (size > left - MESSAGE_HEADER)
		return false;
	*message = (struct weir_message){in->at + MESSAGE_HEADER, size};
	in->at += MESSAGE_HEADER + size;
	counter_add(&in->base.messages, 1);
	counter_add(&in->base.bytes, size);
	return true;
}

// As incoming_receive, without a lock, for the usual case. False if incoming_receive is needed.
static inline bool incoming_receive_quickly(struct incoming *in, struct weir_message *message) {
	return !atomic_load_explicit(&in->needs_care, memory_order_relaxed) &&
		incoming_take_whole(in, message);
}

int incoming_receive(struct incoming *in, struct weir_message *message);
int incoming_keep(struct incoming *in, struct weir_message *message, struct weir_kept **kept);
// Needs no lock.
void kept_release(struct weir_kept *kept);
