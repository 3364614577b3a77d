#include "control/lab/sweep/text.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/lab/testbed.h"

struct human report_value(const json_t *report, double value) {
	const char *metric = text_at(report, "metric");
	if (strstr(metric, "_per_second") != NULL)
		return human_rate(value);
	if (strstr(metric, "_gbps") != NULL)
		return human_bit_rate(value * 1e9);
	struct human human;
	snprintf(
		human.text, sizeof(human.text), "%.4g%s", value,
		strstr(metric, "_us") != NULL ? " us" : "");
	return human;
}

static void add_text(json_t *texts, const char *text) {
	json_array_append_new(texts, json_from_text(text));
}

static json_t *heading(const json_t *report) {
	static const char *const names[] = {
		"runs", "median", "interval", "cycles/frame", "against the best"};
	json_t *row = json_array(), *axis = NULL;
	size_t index = 0;
	json_array_foreach (json_object_get(report, "matrix"), index, axis)
		add_text(row, text_at(axis, "key"));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		add_text(row, names[i]);
	if (json_object_get(report, "baseline") != NULL)
		add_text(row, "baseline");
	return row;
}

static json_t *cell_row(const json_t *report, const json_t *cell) {
	json_t *row = json_array(), *value = NULL;
	const char *key = NULL;
	json_object_foreach (json_object_get(cell, "settings"), key, value)
		json_array_append(row, value);
	const size_t runs = json_array_size(json_object_get(cell, "values"));
	add_text(row, human_exact(runs).text);
	add_text(row, runs > 0 ? report_value(report, number_at(cell, "median")).text : "-");
	json_array_append_new(
		row,
		runs > 1 ? json_sprintf(
				   "%s to %s (%.0f%%)",
				   report_value(report, number_at(cell, "low")).text,
				   report_value(report, number_at(cell, "high")).text,
				   (double)(int)(number_at(cell, "confidence") * 100))
			 : json_string("-"));
	add_text(
		row,
		number_at(cell, "cycles_per_frame") > 0
			? human_exact((uint64_t)(number_at(cell, "cycles_per_frame") + 0.5)).text
			: "-");
	if (number_at(cell, "versus_best") != 0)
		json_array_append_new(
			row,
			json_sprintf(
				"%+.1f%%, %s", number_at(cell, "versus_best") * 100,
				text_at(cell, "verdict")));
	else
		add_text(
			row,
			runs > 0                                         ? text_at(cell, "verdict")
				: true_at(cell, "skipped")               ? "skipped"
				: json_object_get(cell, "error") != NULL ? "failed"
									 : "not run");
	const json_t *baseline = json_object_get(cell, "baseline");
	if (json_is_number(json_object_get(baseline, "median")))
		json_array_append_new(
			row,
			json_sprintf(
				"%s, was %s", text_at(baseline, "status"),
				report_value(report, number_at(baseline, "median")).text));
	else if (baseline != NULL)
		add_text(row, text_at(baseline, "status"));
	return row;
}

json_t *report_rows(const json_t *report) {
	json_t *rows = json_pack("[o]", heading(report)), *cell = NULL;
	size_t index = 0;
	json_array_foreach (json_object_get(report, "cells"), index, cell)
		json_array_append_new(rows, cell_row(report, cell));
	return rows;
}

json_t *report_findings(const json_t *report) {
	json_t *lines = json_array(), *item = NULL;
	size_t index = 0;
	json_array_foreach (json_object_get(report, "keys"), index, item)
		json_array_append_new(
			lines,
			json_sprintf(
				"%s: %s (p = %.2g)%s", text_at(item, "key"),
				text_at(item, "verdict"), number_at(item, "p_value"),
				true_at(item, "too_few_runs")
					? "; so few runs could not show one, so raise repeats"
					: ""));
	json_array_foreach (json_object_get(report, "cells"), index, item)
		if (json_object_get(item, "error") != NULL)
			json_array_append_new(
				lines,
				json_sprintf(
					"%s: %s",
					ESCAPED(sweep_label(json_object_get(item, "settings"))
			                                .text),
					text_at(item, "error")));
	const json_t *baseline = json_object_get(report, "baseline");
	if (baseline != NULL)
		json_array_append_new(
			lines,
			json_sprintf(
				"baseline: %s; cells that are measurably more than %g%% worse: %d",
				text_at_is(baseline, "status", "pass") ? "PASS" : "FAIL",
				number_at(baseline, "tolerance") * 100,
				(int)integer_at(baseline, "failed_cells")));
	if (true_at(report, "partial"))
		add_text(lines, "note: some runs are missing; these are the results so far");
	json_array_foreach (json_object_get(report, "caveats"), index, item)
		json_array_append_new(lines, json_sprintf("note: %s", json_string_value(item)));
	return lines;
}

json_t *report_placements(const json_t *cell) {
	json_t *lines = json_array(), *rig = NULL, *worker = NULL;
	size_t node = 0, place = 0;
	json_array_foreach (json_object_get(cell, "rig"), node, rig)
		json_array_foreach (json_object_get(rig, "workers"), place, worker)
			json_array_append_new(
				lines,
				json_sprintf(
					"%s/%zu: %s", text_at(rig, "node"), place,
					rig_worker_line(worker).text));
	return lines;
}
