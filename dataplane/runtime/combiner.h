// The combiner aggregates records by key before they are sent, if the next stage's operator has a
// weir_combiner. It keeps one partial result for each key in a hash table.
//
// The table is flushed when it is full, after a fixed interval, and before a barrier, a description
// or the end of the stream. A flush sends the partial results in frames of LAYOUT_PARTIALS, and the
// combiner takes no records until it is complete. Records that the combiner cannot take are sent as
// they are, so a receiver never needs to know whether its senders combine.
#pragma once

#include "dataplane/graph/stage.h"
#include "dataplane/runtime/partitioner.h"

struct combiner;
struct task;

bool stage_combines(const struct weir_stage *stage);
// For the task's channels of this partitioner, which lead to `stage`. Release it with free(). NULL
// when out of memory.
struct combiner *combiner_new(
	struct task *task, const struct partitioner *partitioner, const struct weir_stage *stage);

// False while the combiner is bypassed, because too few records shared a key.
bool combiner_is_on(const struct combiner *combiner);
// Returns how many leading records it has taken. If that is 0, either `passed_over` is set and the
// first record must be sent as it is, or a flush is waiting for room on a channel.
uint32_t
combiner_take(struct combiner *combiner, const struct weir_batch *batch, bool *passed_over);

// When the next flush is due; NEVER if the table is empty.
uint64_t combiner_deadline(const struct combiner *combiner);
void combiner_start_flush(struct combiner *combiner);
// Goes on with a flush, if one is under way or due. False if a channel has no room.
bool combiner_drain(struct combiner *combiner);
// Saves what it holds, as the payloads that the channels would carry.
void combiner_save(const struct combiner *combiner, struct buffer *saved);
