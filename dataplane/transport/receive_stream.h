// The receiving end of a channel: order, credit, and the gate that lends it buffers.
//
// A buffer is the right to have one frame granted, in flight or queued. For every channel,
//   limit - returned - consumed = exclusive + borrowed
// and a gate's channels borrow no more than its floating buffers.
#pragma once

#include "dataplane/record/assembly.h"
#include "dataplane/transport/link.h"

struct input_channel;

// What debloating allows each channel.
struct stream_limits {
	uint16_t fill;   // bytes in a frame
	uint16_t frames; // granted, and again as many in the sender's backlog
};

struct gate {
	struct weir_task *task;
	struct input_channel *channels;
	uint32_t channel_count;
	uint32_t exclusive; // for each channel
	uint32_t floating;
	uint32_t unlent;
	uint32_t borrowers; // channels that have lately wanted floating buffers
	uint64_t recall_at; // the next time that idle credit may be asked back
	uint64_t starved_until;
	struct assembly_budget assembly;
	uint32_t awaiting_assembly; // channels
	counter exclusive_used;     // by queued frames
	counter floating_used;
};

struct input_channel {
	struct gate *gate;
	struct link *link;
	uint32_t peer_index; // among the sending worker's outputs
	uint32_t number;     // among the task's input channels

	struct list queue; // frames `consumed` up to `received`
	struct list early; // frames beyond a gap, by sequence
	uint32_t received;
	uint32_t consumed;

	struct retransmittable credit;
	uint32_t limit;
	uint32_t announced_limit;
	uint32_t borrowed;
	uint32_t received_at_recall;
	uint8_t recalls;
	bool borrower;
	bool held;                 // at a barrier, so more buffers would be wasted on it
	struct wire_status sender; // the latest known
	uint64_t status_packet;

	// The task's place in the channel.
	struct list ready_node;
	struct buffer restored;   // payloads from a checkpoint, which come before all frames
	struct weir_bytes replay; // what is left of them
	uint32_t offset;          // into the current payload
	struct assembly assembly;
	uint32_t description;     // one more than its place among the task's; 0 for none
	_Atomic uint32_t reached; // the latest checkpoint whose cut the task has read up to
	uint32_t read_in;         // the latest debloating period in which it was read
	bool capturing;           // arriving frames belong in the task's snapshot
	bool head_taken;      // the operator has become the owner of the frame that it is finishing
	bool awaits_assembly; // the gate has no room for its next long record
	bool closed;

	counter records;
	counter bytes;
	counter queued;
	counter buffers; // exclusive and borrowed
};

void gate_init(struct gate *gate, uint32_t exclusive, uint32_t floating, uint32_t record_max);
void input_init(
	struct input_channel *channel, struct gate *gate, struct link *link, uint32_t peer_index);
void input_free(struct input_channel *channel);

// NULL if no frame is queued.
static inline struct frame *input_head(const struct input_channel *channel) {
	return list_empty(&channel->queue) ? NULL : frame_at(channel->queue.next);
}

// Frees the head frame and grants its buffer again.
void input_pop(struct input_channel *channel);
// Fits the channel's buffers to its sender's backlog and the task's allowance.
void input_regrant(struct input_channel *channel);

// ---- Supplied by the task ----

// The frame is next in order and has joined the queue.
void on_input_frame(struct input_channel *channel, const struct frame *frame);
void on_input_status(struct input_channel *channel);
struct stream_limits task_limits(const struct weir_task *task);
