// A task's way in: it serves the readable channels in turn and shows their records to the operator
// where they lie.
#pragma once

#include "dataplane/transport/receive_stream.h"

struct reader {
	struct list ready; // channels
	uint32_t ready_count;
	uint32_t open_channels;
	struct buffer descriptions; // the distinct ones, as entries numbered from 1
	uint32_t description_count;
	uint32_t described; // the one that the operator heard last
	bool cuts_trailers; // those records have trailers, which the operator must not see
};

// Brings the channel's readiness, its end and its place at a barrier up to date.
void reader_review(struct input_channel *channel);
// Hands the operator one batch from the first ready channel. Returns -1 if the task has failed.
int reader_step(struct weir_task *task);

// ---- descriptions.c: those that return a number give -1 if the task has failed ----

// Notes the description that has come on a channel.
int reader_take_description(struct input_channel *channel, struct weir_bytes description);
// Tells the operator what the channel's records are.
int reader_describe(struct weir_task *task, const struct input_channel *channel);
void reader_save_descriptions(const struct weir_task *task, struct buffer *saved);
int reader_load_descriptions(struct weir_task *task, struct weir_bytes saved);
