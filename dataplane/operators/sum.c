#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "dataplane/operators/aggregate.h"
#include "dataplane/operators/totals.h"

// A key's state is a struct decimal. No number has this scale.
#define EMITTED UINT32_MAX

static int add(struct weir_task *task, const struct weir_batch *batch, void **states) {
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		struct weir_bytes text = {record.value, record.value_size};
		if (text.size == 0)
			continue;
		struct decimal term;
		enum decimal_status status = decimal_parse(text, &term);
		if (status == DECIMAL_OK && decimal_add(states[i], &term))
			continue;
		struct weir_error *error = weir_task_error(task);
		struct weir_bytes key = {record.key, record.key_size};
		if (status == DECIMAL_OK)
			weir_fail(error, "the sum overflows %d digits", DECIMAL_DIGITS);
		else
			decimal_refuse(text, status, error);
		return error_prefix(error, "key '%.*s'", EXCERPT(key));
	}
	return 0;
}

static bool read_sum(const void *state, struct decimal *total) {
	*total = *(const struct decimal *)state;
	return total->scale != EMITTED;
}

static void mark_emitted(void *state) {
	((struct decimal *)state)->scale = EMITTED;
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	return totals_process(task, batch, add);
}

static enum weir_step produce(struct weir_task *task) {
	return totals_produce(task, &(const struct totals_kind){read_sum, mark_emitted});
}

static const struct weir_option options[] = {
	{.name = "as", .type = WEIR_TEXT, .fallback = "sum", .help = "the result column's name"},
	{NULL},
};

const struct weir_operator sum_operator = {
	.name = "sum",
	.help = "Adds up the values of each key, exactly",
	.options = options,
	.traits = WEIR_KEYED | WEIR_NUMBERS,
	.state_size = sizeof(struct decimal),
	.prepare = totals_prepare,
	.open = totals_open,
	.close = totals_close,
	.process = process,
	.describe = totals_describe,
	.produce = produce,
};
