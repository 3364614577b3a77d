#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "dataplane/operators/aggregate.h"
#include "dataplane/operators/totals.h"

// A key's state: a decimal, with a flag where that has padding.
struct sum {
	decimal_units units;
	uint32_t scale;
	uint32_t present;
};

// False if it would overflow.
static inline bool add_term(struct sum *sum, const struct decimal *term) {
	__int128 units = 0;
	if (term->scale != sum->scale) {
		struct decimal total = {sum->units, sum->scale};
		if (!decimal_add(&total, term))
			return false;
		units = total.units;
		sum->scale = total.scale;
	} else if (__builtin_add_overflow(sum->units, term->units, &units)) {
		return false;
	}
	sum->units = units;
	sum->present = true;
	return true;
}

// Stops at a value that is no number or does not fit.
static uint32_t
combine(const struct weir_stage *stage, const struct weir_batch *batch, void **states) {
	(void)stage;
	uint32_t done = 0;
	for (; done < batch->count; done++) {
		struct weir_record record = weir_batch_at(batch, done);
		struct weir_bytes text = {record.value, record.value_size};
		struct decimal term = {0};
		if ((text.size > 0 && decimal_parse(text, &term) != DECIMAL_OK) ||
		    !add_term(states[done], &term))
			break;
	}
	return done;
}

static int refuse(struct weir_task *task, struct weir_record record, enum decimal_status status) {
	struct weir_error *error = weir_task_error(task);
	struct weir_bytes key = {record.key, record.key_size};
	if (status == DECIMAL_OK)
		weir_fail(error, "the sum overflows %d digits", DECIMAL_DIGITS);
	else
		decimal_refuse((struct weir_bytes){record.value, record.value_size}, status, error);
	return error_prefix(error, "key '%.*s'", EXCERPT(key));
}

static int add(struct weir_task *task, const struct weir_batch *batch, void **states) {
	uint32_t done = combine(weir_task_info(task)->stage, batch, states);
	if (done == batch->count)
		return 0;
	struct weir_record record = weir_batch_at(batch, done);
	struct decimal term;
	return refuse(
		task, record,
		decimal_parse((struct weir_bytes){record.value, record.value_size}, &term));
}

static int merge(struct weir_task *task, const struct weir_batch *partials, void **states) {
	for (uint32_t i = 0; i < partials->count; i++) {
		struct weir_record record = weir_batch_at(partials, i);
		struct sum partial;
		memcpy(&partial, record.value, sizeof(partial));
		if (partial.present &&
		    (partial.scale > DECIMAL_DIGITS ||
		     !add_term(states[i], &(struct decimal){partial.units, partial.scale})))
			return refuse(task, record, DECIMAL_OK);
	}
	return 0;
}

static bool read_sum(const void *state, struct decimal *total) {
	const struct sum *sum = state;
	*total = (struct decimal){sum->units, sum->scale};
	return sum->present;
}

static int open_task(struct weir_task *task) {
	static const struct totals_kind kind = {add, merge, read_sum};
	return totals_open(task, &kind);
}

static const struct weir_option options[] = {TOTALS_OPTIONS("sum"), {NULL}};
static const struct weir_combiner combiner = {sizeof(struct sum), combine, totals_merge};

const struct weir_operator sum_operator = {
	.name = "sum",
	.help = "Adds up the values of each key, exactly",
	.options = options,
	.traits = WEIR_KEYED | WEIR_RECORD_KEYS | WEIR_NUMBERS,
	.state_size = sizeof(struct sum),
	.combiner = &combiner,
	.open = open_task,
	TOTALS_CALLBACKS,
};
