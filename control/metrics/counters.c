#include "control/metrics/counters.h"

#include "dataplane/base/units.h"

#include <stdlib.h>

static uint64_t cell_of(const struct reading *reading, enum table table, size_t cell) {
	bool known = reading != NULL && cell < (size_t)reading->rows[table] * table_columns[table];
	return known ? reading->tables[table][cell] : 0;
}

// Levels are added up too, into numbers that nobody reads.
static uint64_t total_of(
	const struct node_counters *counters, const struct reading *reading, enum table table,
	size_t cell) {
	uint64_t now = cell_of(reading, table, cell);
	if (table == TABLE_LINKS && cell % LINK_COLUMNS < LINK_SENT)
		return now; // which link it is
	uint64_t gain = now - min_u64(now, cell_of(counters->baseline, table, cell));
	// A task's time is read while it runs, and the next reading may correct it downward.
	return max_u64(
		cell_of(counters->total, table, cell),
		cell_of(counters->earlier, table, cell) + gain);
}

void node_counters_add(struct node_counters *counters, struct reading *reading) {
	if (counters->baseline == NULL)
		counters->baseline = reading_hold(reading);
	size_t cells = reading->tables[TABLE_INPUTS] - reading->cells;
	struct reading *total = calloc(1, sizeof(*total) + cells * sizeof(uint64_t));
	if (total == NULL)
		return;
	total->references = 1;
	uint64_t *to = total->cells;
	for (enum table table = 0; table < TABLE_INPUTS; table++) {
		total->rows[table] = reading->rows[table];
		total->tables[table] = to;
		for (size_t cell = 0; cell < (size_t)total->rows[table] * table_columns[table];
		     cell++)
			*to++ = total_of(counters, reading, table, cell);
	}
	reading_release(counters->total);
	counters->total = total;
}

void node_counters_end_attempt(struct node_counters *counters) {
	reading_release(counters->earlier);
	reading_release(counters->baseline);
	counters->earlier = reading_hold(counters->total);
	counters->baseline = NULL;
}

void node_counters_free(struct node_counters *counters) {
	reading_release(counters->total);
	reading_release(counters->earlier);
	reading_release(counters->baseline);
}
