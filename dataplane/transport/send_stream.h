// The sending end of a channel, and the pool of frames that a task's channels share.
//
// A frame is opened, filled, sealed into the backlog, released to the link against a credit, and
// stops counting against the pool when it has been delivered. Each channel may always hold one
// frame outside the shared pool, so a stalled channel can never stop another in mid-record.
#pragma once

#include "dataplane/runtime/reserve.h"
#include "dataplane/transport/receive_stream.h"

struct send_stream {
	struct send_pool *output;
	struct link *link;
	uint32_t peer_index; // among the receiving worker's inputs
	struct channel_address address;

	struct frame *open;
	struct list open_node;
	uint64_t opened_at;
	struct list backlog;
	uint32_t sent;
	uint32_t held; // open, in the backlog or not yet delivered

	struct wire_credit credit; // the latest known
	uint64_t credit_packet;
	struct wire_status status;
	struct retransmittable status_item;
	uint32_t reported_sealed;
	uint32_t stamp; // the barrier that new frames lie behind

	counter backlog_frames;
	counter credits;
	counter credit_wait; // the task's time spent waiting for room here
	counter network_wait;
};

struct send_pool {
	struct weir_task *task;
	struct send_stream *channels;
	struct cursor *cursors;
	uint32_t channel_count;
	uint32_t payload_max;
	uint32_t shared_max;
	uint32_t shared;
	uint32_t sealed;     // frames, ever; wraps
	uint32_t before_cut; // channels with backlog ahead of the latest barrier
	uint64_t flush_timeout;
	struct list opened; // channels with an open frame, oldest first
	bool urgent;
	struct send_stream *refused; // where the task is waiting for room
	counter frames_held;
	// Takes the place of send_pool_renew for an output that has only cursors: an endpoint's.
	bool (*renew)(struct send_pool *output, uint32_t index, struct payload_format format);
	counter bytes; // sealed
};

void send_stream_init(
	struct send_stream *channel, struct link *link, uint32_t peer_index, uint32_t credits,
	struct stream_limits limits);
void send_stream_free(struct send_stream *channel);

// Seals the channel's open frame and opens one with room for at least `size` bytes. False, with
// `refused` set, if the channel or the pool is full.
bool send_pool_renew(
	struct send_pool *output, uint32_t index, struct payload_format format, uint32_t size);
// Sends an mbuf of the worker's pool that holds the payload where a frame's payload goes, and gives
// an empty one for it. NULL, with `refused` set, as for send_pool_renew.
struct rte_mbuf *send_pool_trade(
	struct send_pool *output, uint32_t index, struct rte_mbuf *full, struct payload payload);
void send_stream_seal(struct send_stream *channel);
void send_pool_seal_all(struct send_pool *output);
// Seals the frames that have been open for too long. Returns when to call again.
uint64_t send_pool_flush(struct send_pool *output, uint64_t now);
void send_pool_finish(struct send_pool *output);
// Whether the refusal is for want of acks rather than of credit.
bool send_pool_awaits_network(const struct send_pool *output);
void send_stream_count_wait(struct send_stream *channel, bool for_network, uint64_t time);

// Puts a barrier after everything written so far, or cancels one.
void output_barrier(struct send_pool *output, uint32_t checkpoint, enum barrier_kind kind);
// Moves the barrier ahead of the backlogs, and saves what it has passed.
void output_overtake(struct send_pool *output, struct buffer *saved);

// ---- Supplied by the task ----

// There may be room again, or the last frame before a cut has left.
void on_output_progress(struct weir_task *task);
