// Compares a sweep with an earlier one's results.json.
#include "control/base/json.h"
#include "control/lab/sweep/report.h"

#define REGRESSION_CHANCE 0.05 // of a false alarm, shared between the cells

// Returns whether the baseline has measured the cell.
static bool read_cell(const json_t *baseline, struct sweep_cell *cell) {
	JSON_EACH (old, json_object_get(baseline, "cells")) {
		if (!json_equal(json_object_get(old, "settings"), cell->settings) ||
		    !json_is_number(json_object_get(old, "median")))
			continue;
		cell->baseline_median = number_at(old, "median");
		JSON_EACH (value, json_object_get(old, "values"))
			if (value_index < SWEEP_REPEATS_MAX)
				cell->baseline.values[cell->baseline.count++] =
					json_number_value(value);
		return cell->baseline.count > 0;
	}
	return false;
}

int baseline_read(const char *path, struct sweep *sweep, struct weir_error *error) {
	json_error_t why;
	json_t *baseline = json_load_file(path, 0, &why);
	bool shares_cell = false;
	EACH_CELL (cell, sweep)
		shares_cell |= read_cell(baseline, cell);
	int result = -1;
	if (baseline == NULL)
		weir_reject(
			error, "--baseline: cannot read %s as a sweep's results.json: %s", path,
			why.text);
	else if (!json_is_array(json_object_get(baseline, "cells")))
		weir_reject(error, "--baseline: %s is not a sweep's results.json", path);
	else if (
		!text_at_is(baseline, "mode", sweep->mode) ||
		!text_at_is(baseline, "metric", sweep->metric))
		weir_reject(
			error, "--baseline: %s does not hold %s of bench %s", path, sweep->metric,
			sweep->mode);
	else if (!shares_cell)
		weir_reject(error, "--baseline: %s has measured none of this sweep's cells", path);
	else
		result = 0;
	json_decref(baseline);
	return result;
}

static bool all_above(const struct cell_values *high, const struct cell_values *low) {
	for (uint32_t i = 0; i < high->count; i++)
		for (uint32_t j = 0; j < low->count; j++)
			if (high->values[i] <= low->values[j])
				return false;
	return true;
}

// With few runs the test is never significant, and the check could never fail. So it is also
// enough that every run is worse than every run of the baseline.
static bool
has_regressed(const struct sweep *sweep, const struct sweep_cell *cell, double tolerance) {
	const struct cell_values *now = &cell->measured, *old = &cell->baseline;
	const double median = cell->estimate.median, before = cell->baseline_median;
	const bool lower = sweep->lower_is_better;
	if (now->count == 0)
		return true;
	if (lower ? median <= before * (1 + tolerance) : median >= before * (1 - tolerance))
		return false;
	return (lower ? all_above(now, old) : all_above(old, now)) ||
		cells_p_value(now, old) <= REGRESSION_CHANCE / sweep->cell_count;
}

void baseline_compare(struct report *report, double tolerance) {
	report->has_baseline = true;
	report->tolerance = tolerance;
	EACH_CELL (cell, report->sweep) {
		const bool known = cell->baseline.count > 0;
		const bool failed = known && has_regressed(report->sweep, cell, tolerance);
		cell->baseline_status = failed ? "fail" : known ? "pass" : "new";
		report->failed_cells += failed;
	}
}
