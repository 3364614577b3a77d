// A report in words: the table for a terminal, and the text that the other writers share with it.
#include "control/base/json.h"
#include "control/job/settings.h"
#include "control/lab/sweep/report.h"
#include "control/lab/testbed.h"

// The table's columns after those of the matrix's keys.
enum { RUNS, MEDIAN, INTERVAL, CYCLES, VERSUS_BEST, BASELINE, FIGURE_COLUMNS };

struct human report_value(const struct report *report, double value) {
	const char *metric = report->sweep->metric;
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

static struct text_line
figure(const struct report *report, const struct sweep_cell *cell, uint32_t column) {
	const struct estimate *estimate = &cell->estimate;
	const uint32_t runs = cell->measured.count;
	if (column == RUNS)
		return line_format("%u", runs);
	if (column == MEDIAN && runs > 0)
		return line_format("%s", report_value(report, estimate->median).text);
	if (column == INTERVAL && runs > 1)
		return line_format(
			"%s to %s (%d%%)", report_value(report, estimate->low).text,
			report_value(report, estimate->high).text,
			(int)(estimate->confidence * 100));
	if (column == CYCLES && cell->cycles_per_frame > 0)
		return line_format(
			"%s", human_exact((uint64_t)(cell->cycles_per_frame + 0.5)).text);
	if (column == VERSUS_BEST && cell->versus_best != 0)
		return line_format("%+.1f%%, %s", cell->versus_best * 100, cell->verdict);
	if (column == VERSUS_BEST && runs == 0)
		return line_format(
			cell->skipped               ? "skipped"
				: *cell->error.text ? "failed"
						    : "not run");
	if (column == VERSUS_BEST)
		return line_format("%s", cell->verdict);
	if (column == BASELINE && cell->baseline.count > 0)
		return line_format(
			"%s, was %s", cell->baseline_status,
			report_value(report, cell->baseline_median).text);
	return line_format("%s", column == BASELINE ? cell->baseline_status : "-");
}

uint32_t report_column_count(const struct report *report) {
	return report->sweep->axis_count + (report->has_baseline ? FIGURE_COLUMNS : BASELINE);
}

struct text_line report_field(const struct report *report, uint32_t row, uint32_t column) {
	static const char *const names[FIGURE_COLUMNS] = {
		"runs", "median", "interval", "cycles/frame", "against the best", "baseline"};
	const struct sweep *sweep = report->sweep;
	const uint32_t keys = sweep->axis_count;
	if (row == 0)
		return line_format(
			"%s", column < keys ? sweep->axes[column].key : names[column - keys]);
	const struct sweep_cell *cell = &sweep->cells[row - 1];
	if (column < keys)
		return line_format("%s", text_at(cell->settings, sweep->axes[column].key));
	return figure(report, cell, column - keys);
}

void report_findings(const struct report *report, FILE *out, void (*put)(FILE *, const char *)) {
	for (const struct key_test *key = report->keys; key < report->keys + report->key_count;
	     key++) {
		const struct text_line line = line_format(
			"%s: %s (p = %.2g)%s", key->axis->key, key->verdict, key->p_value,
			key->too_few_runs ? "; so few runs could not show one, so raise repeats"
					  : "");
		put(out, line.text);
	}
	EACH_CELL (cell, report->sweep)
		if (*cell->error.text != '\0')
			put(out, line_format("%s: %s", cell->label.text, cell->error.text).text);
	const struct text_line baseline = line_format(
		"baseline: %s; cells that are measurably more than %g%% worse: %u",
		report->failed_cells == 0 ? "PASS" : "FAIL", report->tolerance * 100,
		report->failed_cells);
	if (report->has_baseline)
		put(out, baseline.text);
	if (report->partial)
		put(out, "note: some runs are missing; these are the results so far");
	JSON_EACH (caveat, json_object_get(report->testbed, "caveats"))
		put(out, line_format("note: %s", json_string_value(caveat)).text);
}

struct text_line report_settings_to_paste(const struct report *report) {
	struct text_line text = {"settings:\n"};
	JSON_EACH_KEY (key, report->best->settings) {
		const char *name = strstr(key, "settings.") == key ? strchr(key, '.') + 1 : key;
		char *value = json_dumps(
			json_object_get(report->best->settings, key),
			JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
		if (setting_find(name, &(struct weir_error){0}) != NULL)
			text = line_format("%s  %s: %s\n", text.text, name, value);
		else // a job file cannot say this, so it goes in a comment
			text = line_format(
				"%s  # %s%s=%s\n", text.text, sweep_key_is_flag(key) ? "" : "-D ",
				ESCAPED(key), value);
		free(value);
	}
	return text;
}

json_t *report_placements(const struct sweep_cell *cell) {
	json_t *lines = json_array();
	JSON_EACH (testbed, cell->testbeds)
		JSON_EACH (worker, json_object_get(testbed, "workers"))
			json_array_append_new(
				lines,
				json_sprintf(
					"%s/%zu: %s", text_at(testbed, "node"), worker_index,
					testbed_worker_line(worker).text));
	return lines;
}

static void put_line(FILE *out, const char *text) {
	fprintf(out, "%s\n", ESCAPED(text));
}

void report_write_table(FILE *out, const struct report *report) {
	const struct sweep *sweep = report->sweep;
	const uint32_t last = report_column_count(report) - 1;
	fprintf(out, "bench %s, %s (%s is better)\n", sweep->mode, sweep->metric, report->better);
	size_t widths[SWEEP_AXES_MAX + FIGURE_COLUMNS] = {0};
	for (uint32_t row = 0; row <= sweep->cell_count; row++)
		for (uint32_t i = 0; i < last; i++)
			widths[i] = max_u64(
				widths[i], strlen(ESCAPED(report_field(report, row, i).text)));
	for (uint32_t row = 0; row <= sweep->cell_count; row++)
		for (uint32_t i = 0; i <= last; i++)
			fprintf(out, "%-*s%s", (int)widths[i],
			        ESCAPED(report_field(report, row, i).text),
			        i == last ? "\n" : "  ");
	fputc('\n', out);
	report_findings(report, out, put_line);
	const char *doubt =
		strcmp(report->verdict, NO_DIFFERENCE) == 0 ? ", though not measurably so" : "";
	if (report->best != NULL)
		fprintf(out, "\n# the best cell%s\n%s", doubt,
		        report_settings_to_paste(report).text);
}
