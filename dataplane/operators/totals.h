// What `count` and `sum` share: everything but the arithmetic.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/format/decimal.h"

// A key's state and its partial results have one form, in which zero bytes mean "no total".
struct totals_kind {
	// Adds each partial result to its key's state. Records go to the operator's `combine`
	// instead.
	int (*merge)(struct weir_task *task, const struct weir_batch *partials, void **states);
	// False if there is no total.
	bool (*read)(const void *state, struct decimal *total);
	// Fails with the reason why `combine` stopped at this record. NULL if it never stops.
	int (*refuse)(struct weir_task *task, struct weir_record record);
};

extern const char *const combine_choices[];

// clang-format off
#define TOTALS_OPTIONS(column) \
	{"as", WEIR_TEXT, column, .help = "The result column's name"}, \
	{"window", WEIR_DURATION, .min = MILLISECOND, .max = SECOND * 86400 * 366, \
	 .help = "Emit the totals of each period of this length"}, \
	{"combine", WEIR_CHOICE, "auto", combine_choices, .tuning = true, \
	 .help = "Add records up before they cross the exchange"}

// An operator's callbacks, but for `open`, which calls totals_open.
#define TOTALS_CALLBACKS \
	.prepare = totals_prepare, .inspect = totals_inspect, .close = totals_close, \
	.process = totals_process, .describe = totals_describe, .produce = totals_produce, \
	.timer = totals_timer, .snapshot = totals_snapshot
// clang-format on

int totals_prepare(struct weir_stage *stage, struct weir_error *error);
int totals_inspect(struct weir_stage *stage, struct weir_error *error);
int totals_open(struct weir_task *task, const struct totals_kind *kind);
void totals_close(struct weir_task *task);
int totals_describe(struct weir_task *task, uint32_t input, struct weir_bytes description);
int totals_process(struct weir_task *task, const struct weir_batch *batch);
int totals_merge(struct weir_task *task, const struct weir_batch *partials, uint64_t window);
enum weir_step totals_produce(struct weir_task *task);
int totals_timer(struct weir_task *task);
int totals_snapshot(struct weir_task *task, uint64_t checkpoint);
