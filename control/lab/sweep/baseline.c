#include "control/base/json.h"
#include "control/lab/sweep/report.h"
#include "control/lab/sweep/statistics.h"

#define REGRESSION_CHANCE 0.05 // shared between the cells

static const json_t *find_cell(const json_t *report, const json_t *settings) {
	size_t index = 0;
	json_t *cell = NULL;
	json_array_foreach (json_object_get(report, "cells"), index, cell)
		if (json_equal(json_object_get(cell, "settings"), settings) &&
		    json_is_number(json_object_get(cell, "median")))
			return cell;
	return NULL;
}

static int
check(const json_t *baseline, const char *path, const struct sweep *sweep,
      struct weir_error *error) {
	if (!json_is_array(json_object_get(baseline, "cells")))
		return weir_reject(error, "--baseline: %s is not a sweep's results.json", path);
	if (!text_at_is(baseline, "mode", sweep->mode) ||
	    !text_at_is(baseline, "metric", sweep->metric))
		return weir_reject(
			error, "--baseline: %s does not hold %s of bench %s", path, sweep->metric,
			sweep->mode);
	bool shared = false;
	for (uint32_t cell = 0; cell < sweep->cell_count && !shared; cell++) {
		json_t *settings = sweep_settings(sweep, cell);
		shared = find_cell(baseline, settings) != NULL;
		json_decref(settings);
	}
	return shared
		? 0
		: weir_reject(
			  error, "--baseline: %s has measured none of this sweep's cells", path);
}

json_t *baseline_read(const char *path, const struct sweep *sweep, struct weir_error *error) {
	json_error_t why;
	json_t *baseline = json_load_file(path, 0, &why);
	if (baseline == NULL)
		weir_reject(
			error, "--baseline: cannot read %s as a sweep's results.json: %s", path,
			why.text);
	else if (check(baseline, path, sweep, error) < 0)
		json_replace(&baseline, NULL);
	return baseline;
}

double cells_rank_test(const json_t *one, const json_t *other) {
	struct observation all[2 * SWEEP_REPEATS_MAX];
	uint32_t count = 0;
	for (uint32_t group = 0; group < 2; group++) {
		const json_t *values = json_object_get(group == 0 ? one : other, "values");
		for (size_t i = 0; i < min_u64(json_array_size(values), SWEEP_REPEATS_MAX); i++)
			all[count++] = (struct observation){
				json_number_value(json_array_get(values, i)), 0, group};
	}
	return rank_test(all, count, 2);
}

static bool all_above(const json_t *high, const json_t *low) {
	size_t i = 0, j = 0;
	json_t *above = NULL, *below = NULL;
	json_array_foreach (json_object_get(high, "values"), i, above)
		json_array_foreach (json_object_get(low, "values"), j, below)
			if (json_number_value(above) <= json_number_value(below))
				return false;
	return true;
}

// With few runs no rank test can tell, and a gate that cannot fail is no gate: so it is also enough
// that every run is worse than every earlier one.
static const char *
cell_status(const json_t *report, const json_t *cell, const json_t *old, double tolerance) {
	if (old == NULL)
		return "new";
	if (json_object_get(cell, "median") == NULL)
		return "fail";
	const bool lower = text_at_is(report, "better", "lower");
	const double now = number_at(cell, "median"), before = number_at(old, "median");
	if (lower ? now <= before * (1 + tolerance) : now >= before * (1 - tolerance))
		return "pass";
	const double allowed =
		REGRESSION_CHANCE / (double)json_array_size(json_object_get(report, "cells"));
	return (lower ? all_above(cell, old) : all_above(old, cell)) ||
			cells_rank_test(cell, old) <= allowed
		? "fail"
		: "pass";
}

bool baseline_compare(json_t *report, const json_t *baseline, double tolerance) {
	size_t index = 0, failed = 0;
	json_t *cell = NULL;
	json_array_foreach (json_object_get(report, "cells"), index, cell) {
		const json_t *old = find_cell(baseline, json_object_get(cell, "settings"));
		json_t *verdict = json_pack(
			"{ss sO?}", "status", cell_status(report, cell, old, tolerance), "median",
			json_object_get(old, "median"));
		failed += text_at_is(verdict, "status", "fail");
		json_object_set_new(cell, "baseline", verdict);
	}
	json_object_set_new(
		report, "baseline",
		json_pack(
			"{ss sf sI}", "status", failed > 0 ? "fail" : "pass", "tolerance",
			tolerance, "failed_cells", (json_int_t)failed));
	return failed == 0;
}
