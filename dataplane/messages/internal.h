// What the files of this folder call in each other.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/messages/incoming.h"
#include "dataplane/messages/outgoing.h"

// The debloating limit of a new stream. Unlike a job's channel, it has no barrier to let through,
// and its sender expects to hand over some messages before anyone has read one.
#define FIRST_LIMIT (256 * KIB)

static inline struct stream_node *node_of(const struct transport *transport) {
	return OWNER(transport, struct stream_node, transport);
}

// ---- stream_node.c ----

// Allocates `size` bytes that start with a stream. NULL when out of memory.
struct weir_stream *
stream_new(struct peer *peer, size_t size, bool sending, struct weir_bytes name);
void stream_free(struct weir_stream *stream);
// Has the next step look at the stream.
void stream_schedule(struct weir_stream *stream);
void stream_wake(struct weir_stream *stream);
// Notes what the stream waits for, and returns WEIR_IO_AGAIN.
int stream_await(struct weir_stream *stream, enum weir_wait reason);
// Ends the stream's wait, if there is one, and adds it to the counters.
void stream_proceed(struct weir_stream *stream);
void stream_await_memory(struct weir_stream *stream, enum shortage shortage);
// Schedules up to this many of the streams that wait for this kind of memory.
void streams_offer_memory(struct stream_node *node, enum shortage shortage, uint32_t count);
struct debloater first_debloater(const struct stream_node *node, uint32_t payload_max);

// ---- peers.c ----

// Finds or makes the peer at this address, and connects to it.
int peer_dial(struct stream_node *node, struct port_route address, struct peer **peer);
// As the transport's callback of this name.
struct link *peer_appeared(struct transport *transport, struct port_route source);
// Removes the links that have failed. Returns when to call again.
uint64_t peers_check(struct stream_node *node);
void peer_remove(struct peer *peer, enum weir_io failure, const char *format, ...)
	WEIR_PRINTF(3, 4);
// One of its streams has been freed.
void peer_release(struct peer *peer);

// ---- Each end's share of a step, and its failure. Only the first failure is kept. ----

void outgoing_serve(struct outgoing *out);
void outgoing_fail(struct outgoing *out, enum weir_io failure, const char *why);
// Seals the frames that were opened no later than this. Returns the time of the oldest one left.
uint64_t outgoing_flush_older(struct stream_node *node, uint64_t time);
void outgoing_offer_memory(struct stream_node *node);

void incoming_serve(struct incoming *in);
void incoming_fail(struct incoming *in, enum weir_io failure, const char *why);
// The program has no more use for the stream.
void incoming_give_up(struct incoming *in, enum weir_io failure, const char *why);
// As the transport's callbacks.
struct receive_stream *incoming_opened(struct link *link, struct weir_bytes name);
void incoming_frame_received(struct receive_stream *stream, const struct frame *frame);
void incoming_status_received(struct receive_stream *stream, struct weir_bytes event);
