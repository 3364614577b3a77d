#include "dataplane/base/error.h"
#include "dataplane/format/text.h"

#include "dataplane/operators/totals.h"

enum { HIGH_SPLIT = 25 };

// A key's state: a decimal, packed. Checkpoints of format 1 have a scale and a flag of 32 bits each
// here, and so zeros in all the other fields.
struct sum {
	decimal_units units;
	uint32_t scale : 6;
	uint32_t rounded : 1;
	uint32_t high_lower : HIGH_SPLIT;
	uint32_t present : 1;
	int32_t high_upper : DECIMAL_HIGH_BITS - HIGH_SPLIT;
};

_Static_assert(
	sizeof(struct sum) == SUM_STATE_SIZE, "the size of a sum is part of the checkpoint format");

static struct decimal unpack(const struct sum *sum) {
	return (struct decimal){
		sum->units, sum->high_upper * (INT64_C(1) << HIGH_SPLIT) + sum->high_lower,
		sum->scale, sum->rounded};
}

// False if it would overflow.
static __attribute__((noinline)) bool add_term(struct sum *sum, const struct decimal *term) {
	struct decimal total = unpack(sum);
	if (!decimal_add(&total, term))
		return false;
	*sum = (struct sum){total.units, total.scale, total.rounded,
	                    total.high,  true,        total.high >> HIGH_SPLIT};
	return true;
}

// The fast path. Returns false, without adding, if the term needs add_term.
static inline bool add_quickly(struct sum *sum, __int128 units, uint32_t scale) {
	static const int64_t powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
	                                 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
	if (scale != sum->scale) {
		if (!sum->present)
			sum->scale = scale;
		const uint32_t places = sum->scale - scale;
		if (places >= COUNT_OF(powers) ||
		    __builtin_mul_overflow(units, powers[places], &units))
			return false;
	}
	if (__builtin_add_overflow(sum->units, units, &units))
		return false;
	sum->units = units;
	sum->present = true;
	return true;
}

static inline bool add_decimal(struct sum *sum, const struct decimal *term) {
	return (term->high == 0 && !term->rounded && add_quickly(sum, term->units, term->scale)) ||
		add_term(sum, term);
}

static __attribute__((noinline)) bool add_text(struct sum *sum, struct weir_bytes text) {
	struct decimal term = {0};
	return (text.size == 0 || decimal_parse(text, &term) == DECIMAL_OK) &&
		add_decimal(sum, &term);
}

// Stops at a value that is no number or does not fit.
static uint32_t
combine(const struct weir_stage *stage, const struct weir_batch *batch, void **states) {
	(void)stage;
	uint32_t done = 0;
	for (; done < batch->count; done++) {
		struct weir_record record = weir_batch_at(batch, done);
		struct weir_bytes text = {record.value, record.value_size};
		struct sum *sum = states[done];
		int64_t units = 0;
		uint32_t scale = 0;
		if (!(decimal_parse_short(text, &units, &scale) &&
		      add_quickly(sum, units, scale)) &&
		    !add_text(sum, text))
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

static int refuse_value(struct weir_task *task, struct weir_record record) {
	struct weir_bytes text = {record.value, record.value_size};
	return refuse(task, record, decimal_parse(text, &(struct decimal){0}));
}

static int merge(struct weir_task *task, const struct weir_batch *partials, void **states) {
	for (uint32_t i = 0; i < partials->count; i++) {
		struct weir_record record = weir_batch_at(partials, i);
		struct sum partial;
		memcpy(&partial, record.value, sizeof(partial));
		const struct decimal term = unpack(&partial);
		if (partial.present &&
		    (term.scale > DECIMAL_PLACES || !add_decimal(states[i], &term)))
			return refuse(task, record, DECIMAL_OK);
	}
	return 0;
}

static bool read_sum(const void *state, struct decimal *total) {
	const struct sum *sum = state;
	*total = unpack(sum);
	return sum->present;
}

const struct totals_kind sum_kind = {
	{sizeof(struct sum), combine, totals_merge}, merge, read_sum, refuse_value};
