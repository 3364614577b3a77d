// A task's reader: it serves the readable input channels in turn, and shows their records to the
// operator where they lie in their frames.
#pragma once

#include "dataplane/record/assembly.h"
#include "dataplane/transport/receive_stream.h"

// A task's input channels from one upstream stage.
struct gate {
	struct credit_pool credits;
	struct task *task;
	struct input_channel *channels;
	uint32_t channel_count;
	struct assembly_budget assembly;
	uint32_t awaiting_assembly; // channels
};

// A stream, and the task's place in it.
struct input_channel {
	struct receive_stream stream;
	struct gate *gate;
	uint32_t number; // among the task's input channels

	struct list ready_node;
	struct buffer restored;   // payloads from a checkpoint, which come before all frames
	struct weir_bytes replay; // what is left of them
	uint32_t offset;          // into the current payload
	struct assembly assembly;
	uint32_t description;     // the number of its records' description; 0 for none
	_Atomic uint32_t reached; // the latest barrier that the task has read up to
	bool capturing;           // arriving frames belong in the task's snapshot
	bool head_kept;           // see reader_keep_frame
	bool awaits_assembly;     // the gate has no room for its next long record
	bool closed;

	counter records;
	counter bytes;
};

struct reader {
	struct list ready; // channels
	uint32_t ready_count;
	uint32_t open_channels;
	struct buffer descriptions; // the distinct ones, as entries numbered from 1
	uint32_t description_count;
	uint32_t described; // the number of the one that the operator was last given
	bool cuts_trailers; // those records have trailers, which the operator must not see
};

// Brings the channel's readiness, its end and its place at a barrier up to date.
void reader_review(struct input_channel *channel);
// Hands the operator one batch from the first ready channel. Returns -1 if the task has failed.
int reader_step(struct task *task);

// These implement the transport_callbacks of the same names.
void reader_frame_received(struct receive_stream *stream, const struct frame *frame);
void reader_status_received(struct receive_stream *stream, struct weir_bytes event);
// Before the task starts: adds a payload from a checkpoint. False when out of memory.
bool reader_restore(
	struct input_channel *channel, struct channel_address address, struct payload payload);

// In `process`: the mbuf in which the batch lies, and the batch as a payload. NULL if the batch
// has been restored, put together from fragments, or shown without its trailers.
struct rte_mbuf *reader_find_frame(
	const struct input_channel *channel, const struct weir_batch *batch,
	struct payload *payload);
// Gives the caller a reference to that mbuf. It must then take the whole batch.
void reader_keep_frame(struct input_channel *channel, struct payload payload);

// ---- descriptions.c: those that return a number give -1 if the task has failed ----

// Notes the description that has come on a channel.
int reader_take_description(struct input_channel *channel, struct weir_bytes description);
// Tells the operator what the channel's records are.
int reader_describe(struct task *task, const struct input_channel *channel);
void reader_save_descriptions(const struct task *task, struct buffer *saved);
int reader_load_descriptions(struct task *task, struct weir_bytes saved);
