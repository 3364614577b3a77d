#include "dataplane/operators/aggregate.h"
#include "dataplane/operators/totals.h"

#include <string.h>

// A key's state is its count.

static uint32_t
combine(const struct weir_stage *stage, const struct weir_batch *batch, void **states) {
	(void)stage;
	for (uint32_t i = 0, count = batch->count; i < count; i++)
		++*(uint64_t *)states[i];
	return batch->count;
}

static int merge(struct weir_task *task, const struct weir_batch *partials, void **states) {
	(void)task;
	for (uint32_t i = 0; i < partials->count; i++) {
		uint64_t partial = 0;
		memcpy(&partial, weir_batch_at(partials, i).value, sizeof(partial));
		*(uint64_t *)states[i] += partial;
	}
	return 0;
}

static bool read_count(const void *state, struct decimal *total) {
	*total = (struct decimal){.units = *(const uint64_t *)state};
	return total->units != 0;
}

static int open_task(struct weir_task *task) {
	static const struct totals_kind kind = {merge, read_count};
	return totals_open(task, &kind);
}

static const struct weir_option options[] = {TOTALS_OPTIONS("count"), {NULL}};
static const struct weir_combiner combiner = {sizeof(uint64_t), combine, totals_merge};

const struct weir_operator count_operator = {
	.name = "count",
	.help = "Counts the records of each key",
	.options = options,
	.traits = WEIR_KEYED | WEIR_RECORD_KEYS | WEIR_KEYS_ONLY,
	.state_size = sizeof(uint64_t),
	.combiner = &combiner,
	.open = open_task,
	TOTALS_CALLBACKS,
};
