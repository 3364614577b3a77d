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

double cells_p_value(const struct cell_values *one, const struct cell_values *other) {
	struct observation all[2 * SWEEP_REPEATS_MAX];
	for (uint32_t i = 0; i < one->count; i++)
		all[i] = (struct observation){one->values[i], .group = 0};
	for (uint32_t i = 0; i < other->count; i++)
		all[one->count + i] = (struct observation){other->values[i], .group = 1};
	return permutation_test(all, one->count + other->count, 2);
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
	const double p_value = count > 0 ? permutation_test(all, count, axis->count) : 1;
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
	// A difference that is likely, but not likely enough, is not evidence that there is none.
	const bool suspected = differ && key->p_value <= PAIR_CHANCE;
	key->too_few_runs = compared && key->p_value > allowed &&
		(suspected || axis_p_value(report, key->axis, true) > allowed);
	key->verdict = key->matters ? "makes a difference"
		: key->too_few_runs ? TOO_FEW_RUNS
		: compared          ? NO_DIFFERENCE
				    : "not compared";
}

// Of the keys in which two cells differ: whether any matters, and whether any had too few runs.
static struct key_test keys_between(
	const struct report *report, const struct sweep_cell *one, const struct sweep_cell *other) {
	struct key_test any = {0};
	for (const struct key_test *key = report->keys; key < report->keys + report->key_count;
	     key++) {
		const char *name = key->axis->key;
		const bool differs =
			!text_at_is(one->settings, name, text_at(other->settings, name));
		any.matters |= differs && key->matters;
		any.too_few_runs |= differs && key->too_few_runs;
	}
	return any;
}

// Whether two cells have enough runs for their difference ever to be significant.
static bool can_tell_apart(const struct sweep_cell *one, const struct sweep_cell *other) {
	struct cell_values low = {one->measured.count}, high = {other->measured.count};
	for (uint32_t i = 0; i < SWEEP_REPEATS_MAX; i++) {
		low.values[i] = i;
		high.values[i] = SWEEP_REPEATS_MAX + i;
	}
	return cells_p_value(&low, &high) <= PAIR_CHANCE;
}

static const char *cell_verdict(
	const struct report *report, const struct sweep_cell *cell, const struct sweep_cell *top) {
	const struct key_test keys = keys_between(report, cell, top);
	const bool suspected = keys.matters && medians_differ(cell, top);
	if (suspected && cells_p_value(&cell->measured, &top->measured) <= PAIR_CHANCE)
		return "worse";
	return keys.too_few_runs || (suspected && !can_tell_apart(cell, top)) ? TOO_FEW_RUNS
									      : NO_DIFFERENCE;
}

// Gives each measured cell its verdict. One that has no other to be compared with gets none.
static void rank_workload(const struct report *report, struct workload *workload) {
	struct sweep_cell *top = NULL;
	for (uint32_t i = 0; i < workload->count; i++) {
		struct sweep_cell *cell = workload->cells[i];
		if (cell->measured.count > 0 &&
		    (top == NULL ||
		     (cell->estimate.median < top->estimate.median) ==
		             report->sweep->lower_is_better))
			workload->top = top = cell;
	}
	for (uint32_t i = 0; i < workload->count; i++) {
		struct sweep_cell *cell = workload->cells[i];
		if (top == NULL || cell == top || cell->measured.count == 0)
			continue;
		if (top->estimate.median > 0)
			cell->versus_best = cell->estimate.median / top->estimate.median - 1;
		cell->verdict = cell_verdict(report, cell, top);
		if (strcmp(cell->verdict, "worse") == 0)
			causes_explain(cell, top);
		if (keys_between(report, cell, top).matters && medians_differ(cell, top))
			workload->best = top;
		if (strcmp(top->verdict, TOO_FEW_RUNS) != 0)
			top->verdict = cell->verdict;
	}
	if (top != NULL && workload->best == top)
		top->verdict = "best";
}

// The first cell that has the same workload as this one.
static uint32_t first_of_workload(const struct sweep *sweep, uint32_t cell) {
	uint32_t first = cell;
	for (const struct sweep_axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count;
	     axis++)
		first -= axis->is_workload ? 0 : sweep_level(axis, cell) * axis->stride;
	return first;
}

static void list_workloads(struct report *report) {
	const struct sweep *sweep = report->sweep;
	struct sweep_cell **row = report->rows;
	for (uint32_t first = 0; first < sweep->cell_count; first++) {
		if (first_of_workload(sweep, first) != first)
			continue;
		struct workload *workload = &report->workloads[report->workload_count++];
		workload->cells = row;
		for (uint32_t cell = first; cell < sweep->cell_count; cell++) {
			if (first_of_workload(sweep, cell) != first)
				continue;
			*row++ = &sweep->cells[cell];
			sweep->cells[cell].workload = workload;
			workload->count++;
		}
	}
	report->has_workloads = report->workload_count > 1;
}

static const char *sweep_verdict(const struct report *report) {
	bool matters = false, too_few_runs = false;
	for (uint32_t i = 0; i < report->key_count; i++) {
		matters |= report->keys[i].matters;
		too_few_runs |= report->keys[i].too_few_runs;
	}
	if (report->runs == 0)
		return "nothing was measured";
	if (report->key_count == 0)
		return "measured, with no choices to compare";
	return matters ? "the cells differ" : too_few_runs ? TOO_FEW_RUNS : NO_DIFFERENCE;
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
	EACH_CELL (cell, sweep) {
		summarise_cell(cell);
		causes_summarise(report, cell);
		report->runs += cell->measured.count;
	}
	report->partial = report->runs < sweep->cell_count * sweep->repeats;
	report->testbed = describe_testbed(sweep);
	for (uint32_t i = 0; i < sweep->axis_count; i++)
		if (sweep->axes[i].count > 1 && !sweep->axes[i].is_workload)
			report->keys[report->key_count++].axis = &sweep->axes[i];
	for (uint32_t i = 0; i < report->key_count; i++)
		test_key(report, &report->keys[i]);
	report->verdict = sweep_verdict(report);
	list_workloads(report);
	for (uint32_t i = 0; i < report->workload_count; i++)
		rank_workload(report, &report->workloads[i]);
}
