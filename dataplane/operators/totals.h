// What `count` and `sum` share: everything but the arithmetic.
#pragma once

#include "dataplane/format/decimal.h"

// Adds each record of the batch to its key's state. Returns 0 or -1.
typedef int totals_add(struct weir_task *task, const struct weir_batch *batch, void **states);

struct totals_kind {
	// False if the total has been emitted.
	bool (*read)(const void *state, struct decimal *total);
	void (*mark_emitted)(void *state);
};

// An operator's callbacks. It must have the option `as`.
int totals_prepare(struct weir_stage *stage, struct weir_error *error);
int totals_open(struct weir_task *task);
void totals_close(struct weir_task *task);
int totals_describe(struct weir_task *task, uint32_t input, struct weir_bytes description);
int totals_process(struct weir_task *task, const struct weir_batch *batch, totals_add *add);
enum weir_step totals_produce(struct weir_task *task, const struct totals_kind *kind);
