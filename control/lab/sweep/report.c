#include "control/lab/sweep/report.h"

#include "control/base/json.h"
#include "control/lab/testbed.h"

#include <math.h>
#include <stdlib.h>

// The chance of reporting any difference in a sweep of keys that change nothing.
#define FALSE_ALARM_CHANCE 0.01
#define PAIR_CHANCE 0.05 // for two cells, once a key in which they differ is known to matter
#define EFFECT_MIN 0.01  // medians closer than this count as equal, however steady

static void summarise_cell(struct sweep_cell *cell) {
	double sorted[SWEEP_REPEATS_MAX], cycles[SWEEP_REPEATS_MAX];
	uint32_t count = 0;
	for (uint32_t round = 0; round < SWEEP_REPEATS_MAX; round++) {
		if (cell->runs[round] == NULL)
			continue;
		const json_t *result = json_object_get(cell->runs[round], "result");
		cell->testbeds = json_object_get(result, "rig");
		sorted[count] = cell->measured.values[count] =
			number_at(cell->runs[round], "value");
		cycles[count++] = number_at(result, "cycles_per_frame");
	}
	if ((cell->measured.count = count) > 0) {
		cell->estimate = estimate_median(sorted, count);
		cell->cycles_per_frame = estimate_median(cycles, count).median;
	}
}

static bool medians_differ(const struct sweep_cell *one, const struct sweep_cell *other) {
	const double a = one->estimate.median, b = other->estimate.median;
	return fabs(a - b) > EFFECT_MIN * fmax(a, b);
}

double cells_rank_test(const struct cell_values *one, const struct cell_values *other) {
	struct observation all[2 * SWEEP_REPEATS_MAX];
	for (uint32_t i = 0; i < one->count; i++)
		all[i] = (struct observation){one->values[i], .group = 0};
	for (uint32_t i = 0; i < other->count; i++)
		all[one->count + i] = (struct observation){other->values[i], .group = 1};
	return rank_test(all, one->count + other->count, 2);
}

// The p-value for one key, comparing only cells that agree in every other key. With `ideal`, the
// smallest p-value that this many runs could give.
static double axis_p_value(const struct report *report, const struct sweep_axis *axis, bool ideal) {
	struct observation *all = calloc(report->runs + 1, sizeof(*all));
	uint32_t count = 0;
	for (uint32_t cell = 0; all != NULL && cell < report->sweep->cell_count; cell++) {
		const struct cell_values *measured = &report->sweep->cells[cell].measured;
		const uint32_t level = sweep_level(axis, cell);
		for (uint32_t i = 0; i < measured->count; i++, count++)
			all[count] = (struct observation){
				ideal ? count : measured->values[i], cell - level * axis->stride,
				level};
	}
	const double p_value = count > 0 ? rank_test(all, count, axis->count) : 1;
	free(all);
	return p_value;
}

static void test_key(const struct report *report, struct key_test *key) {
	const struct sweep *sweep = report->sweep;
	// Look at the pairs of measured cells that differ in this key alone.
	bool compared = false, differ = false;
	EACH_CELL (cell, sweep) {
		for (size_t back = sweep_level(key->axis, cell - sweep->cells); back > 0; back--) {
			const struct sweep_cell *other = cell - back * key->axis->stride;
			const bool both = cell->measured.count > 0 && other->measured.count > 0;
			compared |= both;
			differ |= both && medians_differ(cell, other);
		}
	}
	const double allowed = FALSE_ALARM_CHANCE / report->key_count; // Bonferroni's correction
	key->p_value = axis_p_value(report, key->axis, false);
	key->matters = key->p_value <= allowed && differ;
	key->verdict = key->matters ? "makes a difference"
		: compared          ? NO_DIFFERENCE
				    : "not compared";
	key->too_few_runs = compared && key->p_value > allowed &&
		axis_p_value(report, key->axis, true) > allowed;
}

static const char *cell_verdict(const struct report *report, const struct sweep_cell *cell) {
	const struct sweep_cell *best = report->best;
	bool matters = false, too_few_runs = false; // of the keys in which the two differ
	for (const struct key_test *key = report->keys; key < report->keys + report->key_count;
	     key++) {
		const char *name = key->axis->key;
		const bool differs =
			!text_at_is(cell->settings, name, text_at(best->settings, name));
		matters |= differs && key->matters;
		too_few_runs |= differs && key->too_few_runs;
	}
	if (!medians_differ(cell, best))
		return NO_DIFFERENCE;
	if (matters && cells_rank_test(&cell->measured, &best->measured) <= PAIR_CHANCE)
		return "worse";
	return too_few_runs ? "too few runs to tell" : NO_DIFFERENCE;
}

// The caveats are those of all cells, since a sweep may change the device. The first cell's
// testbeds are the ones shown.
static json_t *describe_testbed(const struct sweep *sweep) {
	json_t *testbed = json_object(), *all = json_array(), *first = NULL;
	EACH_CELL (cell, sweep) {
		json_array_extend(all, cell->testbeds);
		first = first != NULL ? first : cell->testbeds;
	}
	testbed_attach(testbed, all);
	json_object_set_new(testbed, "rig", first != NULL ? json_incref(first) : json_array());
	return testbed;
}

void report_init(struct report *report, struct sweep *sweep) {
	*report = (struct report){sweep, sweep->lower_is_better ? "lower" : "higher"};
	const struct sweep_cell *best = NULL;
	EACH_CELL (cell, sweep) {
		summarise_cell(cell);
		report->runs += cell->measured.count;
		if (cell->measured.count > 0 &&
		    (best == NULL ||
		     (cell->estimate.median < best->estimate.median) == sweep->lower_is_better))
			report->best = best = cell;
	}
	report->partial = report->runs < sweep->cell_count * sweep->repeats;
	report->testbed = describe_testbed(sweep);
	for (uint32_t i = 0; i < sweep->axis_count; i++)
		if (sweep->axes[i].count > 1)
			report->keys[report->key_count++].axis = &sweep->axes[i];
	bool any = false;
	for (uint32_t i = 0; i < report->key_count; i++) {
		test_key(report, &report->keys[i]);
		any |= report->keys[i].matters;
	}
	report->verdict = best == NULL ? "nothing was measured"
		: any                  ? "the cells differ"
				       : NO_DIFFERENCE;
	EACH_CELL (cell, sweep) {
		if (best == NULL || cell->measured.count == 0)
			continue;
		if (best->estimate.median > 0)
			cell->versus_best = cell->estimate.median / best->estimate.median - 1;
		cell->verdict = cell == best && any ? "best" : cell_verdict(report, cell);
	}
}
