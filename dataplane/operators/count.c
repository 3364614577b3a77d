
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

const struct totals_kind count_kind = {
	{sizeof(uint64_t), combine, totals_merge}, merge, read_count};
