// The part that `count` and `sum` share: keyed state, windows and output. Each supplies its own
// arithmetic.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/format/decimal.h"

// A key's state and its partial results have one form, in which zero bytes mean "no total".
struct totals_kind {
	struct weir_combiner combiner; // its `add` also serves the task itself
	// Adds each partial result to its key's state.
	int (*merge)(struct weir_task *task, const struct weir_batch *partials, void **states);
	// False if there is no total.
	bool (*read)(const void *state, struct decimal *total);
	// Fails with the reason why `add` stopped at this record. NULL if it never stops.
	int (*refuse)(struct weir_task *task, struct weir_record record);
};

#define SUM_STATE_SIZE 24 // part of the checkpoint format

extern const struct totals_kind count_kind;
extern const struct totals_kind sum_kind;

// The `merge` of both combiners.
int totals_merge(struct weir_task *task, const struct weir_batch *partials, uint64_t window);
