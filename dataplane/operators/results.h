// Turns the totals in a task's keyed state into records: a key and its total, or, for a window, a
// key and the CSV row of the window's start, the key and the total.
#pragma once

#include "dataplane/format/inputs.h"
#include "dataplane/operators/totals.h"

#define RESULTS_BATCH 256

// Start from zero bytes, with `kind` and `inputs` set.
struct results {
	const struct totals_kind *kind;
	const struct inputs *inputs;
	bool described;
	uint64_t cursor;

	// The totals being emitted.
	struct weir_record records[RESULTS_BATCH];
	void *states[RESULTS_BATCH];
	uint64_t cursors[RESULTS_BATCH];
	struct buffer values;
};

// Appends the description of the stage's output, given its input.
void results_describe(
	const struct weir_stage *stage, const struct inputs *inputs, struct buffer *bytes);
// Emits some totals and zeroes their states, so that a restore goes on with the others. After the
// last it clears the keyed state. `window` is the start as text; empty if there are no windows.
enum weir_step
results_emit(struct results *results, struct weir_task *task, struct weir_bytes window);
void results_free(struct results *results);
