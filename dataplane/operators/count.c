#include "dataplane/operators/aggregate.h"
#include "dataplane/operators/totals.h"

// A key's state is its count. A key exists only once counted, so 0 can mean "emitted".

static int add(struct weir_task *task, const struct weir_batch *batch, void **states) {
	(void)task;
	for (uint32_t i = 0, count = batch->count; i < count; i++)
		++*(uint64_t *)states[i];
	return 0;
}

static bool read_count(const void *state, struct decimal *total) {
	*total = (struct decimal){.units = *(const uint64_t *)state};
	return total->units != 0;
}

static void mark_emitted(void *state) {
	*(uint64_t *)state = 0;
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	return totals_process(task, batch, add);
}

static enum weir_step produce(struct weir_task *task) {
	return totals_produce(task, &(const struct totals_kind){read_count, mark_emitted});
}

static const struct weir_option options[] = {
	{.name = "as", .type = WEIR_TEXT, .fallback = "count", .help = "the result column's name"},
	{NULL},
};

const struct weir_operator count_operator = {
	.name = "count",
	.help = "Counts the records of each key",
	.options = options,
	.traits = WEIR_KEYED | WEIR_KEYS_ONLY,
	.state_size = sizeof(uint64_t),
	.prepare = totals_prepare,
	.open = totals_open,
	.close = totals_close,
	.process = process,
	.describe = totals_describe,
	.produce = produce,
};
