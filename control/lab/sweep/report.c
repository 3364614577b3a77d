#include "control/lab/sweep/report.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/job/settings.h"
#include "control/lab/sweep/statistics.h"
#include "control/lab/testbed.h"

#include <math.h>
#include <stdlib.h>

#define PAIR_CHANCE 0.05 // for two cells, once a key in which they differ is known to matter
#define EFFECT_MIN 0.01  // medians closer than this count as equal, however steady

static json_t *describe_cell(const struct sweep *sweep, uint32_t index, json_t *const *runs) {
	double values[SWEEP_REPEATS_MAX], cycles[SWEEP_REPEATS_MAX];
	uint32_t count = 0;
	json_t *listed = json_array(), *result = NULL;
	for (uint32_t round = 0; round < sweep->repeats; round++) {
		if (runs[round] == NULL)
			continue;
		result = json_object_get(runs[round], "result");
		json_array_append(listed, json_object_get(runs[round], "value"));
		cycles[count] = number_at(result, "cycles_per_frame");
		values[count++] = number_at(runs[round], "value");
	}
	json_t *cell =
		json_pack("{so so}", "settings", sweep_settings(sweep, index), "values", listed);
	if (count == 0)
		return cell;
	const struct estimate estimate = estimate_median(values, count);
	const double cycles_median = estimate_median(cycles, count).median;
	json_object_update_new(
		cell,
		json_pack(
			"{sf sf sf sf so sO?}", "median", estimate.median, "low", estimate.low,
			"high", estimate.high, "confidence", estimate.confidence,
			"cycles_per_frame",
			cycles_median > 0 ? json_real(cycles_median) : json_null(), "rig",
			json_object_get(result, "rig")));
	return cell;
}

static bool was_measured(const json_t *cell) {
	return json_object_get(cell, "median") != NULL;
}

static bool medians_differ(const json_t *one, const json_t *other) {
	const double a = number_at(one, "median"), b = number_at(other, "median");
	return was_measured(one) && was_measured(other) && fabs(a - b) > EFFECT_MIN * fmax(a, b);
}

// Compares only cells that agree in every other key. With `ideal`, gives the least chance that so
// many runs could show.
static double test_axis(const struct sweep_axis *axis, const json_t *cells, bool ideal) {
	struct observation *all =
		calloc(json_array_size(cells) * SWEEP_REPEATS_MAX + 1, sizeof(*all));
	uint32_t count = 0;
	for (uint32_t cell = 0; all != NULL && cell < json_array_size(cells); cell++) {
		const json_t *values = json_object_get(json_array_get(cells, cell), "values");
		const uint32_t level = sweep_level(axis, cell);
		for (size_t i = 0; i < json_array_size(values); i++, count++)
			all[count] = (struct observation){
				ideal ? count : json_number_value(json_array_get(values, i)),
				cell - level * axis->stride, level};
	}
	const double chance = count > 0 ? rank_test(all, count, axis->count) : 1;
	free(all);
	return chance;
}

static bool both_measured(const json_t *one, const json_t *other) {
	return was_measured(one) && was_measured(other);
}

// Whether `holds` for any two cells that differ only in this key.
static bool any_pair(
	const struct sweep_axis *axis, const json_t *cells,
	bool (*holds)(const json_t *, const json_t *)) {
	for (uint32_t cell = 0; cell < json_array_size(cells); cell++)
		for (uint32_t back = 1; back <= sweep_level(axis, cell); back++)
			if (holds(json_array_get(cells, cell),
			          json_array_get(cells, cell - back * axis->stride)))
				return true;
	return false;
}

// One test for each key, which share the chance of a false alarm between them.
static json_t *judge_axes(const struct sweep *sweep, const json_t *cells) {
	uint32_t tests = 0;
	for (uint32_t i = 0; i < sweep->axis_count; i++)
		tests += sweep->axes[i].count > 1;
	json_t *axes = json_array();
	for (const struct sweep_axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count;
	     axis++) {
		if (axis->count <= 1)
			continue;
		const double chance = test_axis(axis, cells, false),
			     allowed = FALSE_ALARM_CHANCE / tests;
		const bool matters = chance <= allowed && any_pair(axis, cells, medians_differ);
		const bool compared = any_pair(axis, cells, both_measured);
		const char *otherwise = compared ? NO_DIFFERENCE : "not compared";
		json_array_append_new(
			axes,
			json_pack(
				"{ss sb ss sf sb}", "key", axis->key, "matters", matters, "verdict",
				matters ? "makes a difference" : otherwise, "p_value", chance,
				"too_few_runs",
				compared && chance > allowed &&
					test_axis(axis, cells, true) > allowed));
	}
	return axes;
}

// Whether the cells differ in a key of which `quality` is true.
static bool
differ_in(const json_t *cell, const json_t *best, const json_t *axes, const char *quality) {
	size_t index = 0;
	json_t *axis = NULL;
	json_array_foreach (axes, index, axis) {
		const char *key = text_at(axis, "key");
		if (true_at(axis, quality) &&
		    !json_equal(
			    json_object_get(json_object_get(cell, "settings"), key),
			    json_object_get(json_object_get(best, "settings"), key)))
			return true;
	}
	return false;
}

static const char *cell_verdict(const json_t *cell, const json_t *best, const json_t *axes) {
	if (!medians_differ(cell, best))
		return NO_DIFFERENCE;
	if (differ_in(cell, best, axes, "matters") && cells_rank_test(cell, best) <= PAIR_CHANCE)
		return "worse";
	return differ_in(cell, best, axes, "too_few_runs") ? "too few runs to tell" : NO_DIFFERENCE;
}

// As lines for a job file. What is not a setting goes in a comment.
static json_t *settings_to_paste(const json_t *settings) {
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	if (out == NULL)
		return json_null();
	fputs("settings:\n", out);
	const char *key = NULL;
	json_t *value = NULL;
	json_object_foreach ((json_t *)settings, key, value) {
		struct weir_error unused;
		const char *name = strstr(key, "settings.") == key ? strchr(key, '.') + 1 : key;
		if (setting_find(name, &unused) != NULL)
			fprintf(out, "  %s: ", name);
		else
			fprintf(out, "  # %s%s=", sweep_key_is_flag(key) ? "" : "-D ",
			        ESCAPED(key));
		json_dumpf(value, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
		fputc('\n', out);
	}
	fclose(out);
	json_t *paste = json_from_text(text);
	free(text);
	return paste;
}

static void judge_cells(json_t *report, bool lower_is_better) {
	const json_t *axes = json_object_get(report, "keys");
	size_t index = 0;
	json_t *cell = NULL, *best = NULL, *axis = NULL;
	bool any = false;
	json_array_foreach (axes, index, axis)
		any |= true_at(axis, "matters");
	json_array_foreach (json_object_get(report, "cells"), index, cell)
		if (was_measured(cell) &&
		    (best == NULL ||
		     (number_at(cell, "median") < number_at(best, "median")) == lower_is_better))
			best = cell;
	json_object_set_new(
		report, "verdict",
		json_string(
			best == NULL  ? "nothing was measured"
				: any ? "the cells differ"
				      : NO_DIFFERENCE));
	if (best == NULL)
		return;
	json_array_foreach (json_object_get(report, "cells"), index, cell) {
		if (!was_measured(cell))
			continue;
		if (number_at(best, "median") > 0)
			json_object_set_new(
				cell, "versus_best",
				json_real(
					number_at(cell, "median") / number_at(best, "median") - 1));
		json_object_set_new(
			cell, "verdict",
			json_string(cell == best && any ? "best" : cell_verdict(cell, best, axes)));
	}
	json_t *settings = json_object_get(best, "settings");
	json_object_set_new(
		report, "best",
		json_pack("{sO so}", "settings", settings, "paste", settings_to_paste(settings)));
}

// Of all the cells, since a sweep may change the device.
static void attach_rigs(json_t *report) {
	json_t *all = json_array(), *first = NULL, *cell = NULL;
	size_t index = 0;
	json_array_foreach (json_object_get(report, "cells"), index, cell) {
		json_array_extend(all, json_object_get(cell, "rig"));
		first = first != NULL ? first : json_object_get(cell, "rig");
	}
	rig_attach(report, all);
	json_object_set_new(report, "rig", first != NULL ? json_incref(first) : json_array());
}

json_t *report_new(
	const struct sweep *sweep, json_t *const *runs, const json_t *errors, const bool *skipped) {
	json_t *cells = json_array(), *report = sweep_identity(sweep);
	size_t done = 0;
	for (uint32_t index = 0; index < sweep->cell_count; index++) {
		json_t *cell = describe_cell(sweep, index, runs + (size_t)index * sweep->repeats);
		if (json_is_string(json_array_get(errors, index)))
			json_object_set(cell, "error", json_array_get(errors, index));
		if (skipped[index])
			json_object_set_new(cell, "skipped", json_true());
		done += json_array_size(json_object_get(cell, "values"));
		json_array_append_new(cells, cell);
	}
	json_object_update_new(
		report,
		json_pack(
			"{so ss sI sb so so}", "file", json_from_text(sweep->path), "better",
			sweep->lower_is_better ? "lower" : "higher", "runs", (json_int_t)done,
			"partial", done < (size_t)sweep->cell_count * sweep->repeats, "keys",
			judge_axes(sweep, cells), "cells", cells));
	judge_cells(report, sweep->lower_is_better);
	attach_rigs(report);
	return report;
}
