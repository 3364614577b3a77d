// A partitioner's table of partial results, for a next stage whose operator has a weir_combiner.
//
// It fills for a round, which ends when the table is full, its time is up, or something must not
// overtake it: a barrier, a description or the end. It then leaves channel by channel, in frames of
// LAYOUT_PARTIALS, and takes nothing until it has. Records that it does not take travel as usual,
// so a receiver never needs to know whether its senders combine.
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

// False while it has stepped aside.
bool combiner_is_on(const struct combiner *combiner);
// Returns how many leading records it took. If that is none, either the output has refused its
// partial results or the first record must travel as it is, which `passed_over` then says.
uint32_t
combiner_take(struct combiner *combiner, const struct weir_batch *batch, bool *passed_over);

// When its round's time is up; NEVER if it holds nothing.
uint64_t combiner_deadline(const struct combiner *combiner);
void combiner_end_round(struct combiner *combiner);
// Sends what it can of a round that is over. False if the output refused some.
bool combiner_drain(struct combiner *combiner);
// Saves what it holds, as the payloads that the channels would carry.
void combiner_save(const struct combiner *combiner, struct buffer *saved);
