// The sending end of a channel, and the pool of frames that a task's channels share.
//
// A frame is opened, filled, sealed into the backlog, released to the link against a credit, and
// stops counting against the pool when it has been delivered. Each channel may always hold one
// frame outside the shared pool, so a stalled channel can never stop another in mid-record.
#pragma once

#include "dataplane/channel/claim.h"
#include "dataplane/channel/input.h"

struct output_channel {
	struct output *output;
	struct link *link;
	uint32_t peer_index; // among the receiving worker's inputs
	struct channel_address address;

	struct frame *open;
	struct list open_node;
	uint64_t opened_at;
	struct list backlog;
	uint32_t released;
	uint32_t held; // open, in the backlog or not yet delivered

	struct wire_credit credit; // the latest known
	uint64_t credit_packet;
	struct wire_status status;
	struct parcel status_note;
	uint32_t reported_sealed;
	uint32_t stamp; // the barrier that new frames lie behind

	counter backlog_frames;
	counter credits;
	counter credit_wait; // the task's time spent waiting for room here
	counter network_wait;
};

struct output {
	struct weir_task *task;
	struct output_channel *channels;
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
	struct output_channel *refused; // where the task is waiting for room
	counter frames_held;
	// Takes the place of output_renew for an output that has only cursors: an endpoint's.
	bool (*renew)(struct output *output, uint32_t index, struct wire_shape shape);
	counter bytes; // sealed
};

void output_channel_init(
	struct output_channel *channel, struct link *link, uint32_t peer_index, uint32_t credits,
	struct allowance allowance);
void output_channel_free(struct output_channel *channel);

// Seals the channel's open frame and opens one with room for at least `size` bytes. False, with
// `refused` set, if the channel or the pool is full.
bool output_renew(struct output *output, uint32_t index, struct wire_shape shape, uint32_t size);
// Sends an mbuf of the worker's pool that holds the piece where a frame's payload goes, and gives
// an empty one for it. NULL, with `refused` set, as for output_renew.
struct rte_mbuf *
output_trade(struct output *output, uint32_t index, struct rte_mbuf *full, struct piece piece);
void output_seal(struct output_channel *channel);
void output_seal_all(struct output *output);
// Seals the frames that have been open for too long. Returns when to call again.
uint64_t output_flush_due(struct output *output, uint64_t now);
void output_end(struct output *output);
// Whether the refusal is for want of acks rather than of credit.
bool output_awaits_network(const struct output *output);
void output_book_wait(struct output_channel *channel, bool for_network, uint64_t time);

// Puts a barrier after everything written so far, or cancels one.
void output_barrier(struct output *output, uint32_t checkpoint, enum barrier_kind kind);
// Moves the barrier ahead of the backlogs, and saves what it has passed.
void output_overtake(struct output *output, struct buffer *saved);

// ---- Supplied by the task ----

// There may be room again, or the last frame before a cut has left.
void on_output_progress(struct weir_task *task);
