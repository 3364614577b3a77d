// A report as JSON, as CSV and as a table.
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/lab/sweep/text.h"

#define COLUMNS_MAX (SWEEP_AXES_MAX + 8)

void report_write_json(FILE *out, const json_t *report) {
	json_dumpf(report, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	fputc('\n', out);
}

static void put_quoted(FILE *out, const char *text) {
	for (const char *at = ESCAPED(text); *at != '\0'; at++)
		fprintf(out, *at == '"' ? "\"%c" : "%c", *at);
}

// A leading apostrophe keeps a spreadsheet from running the text as a formula.
static void put_text_field(FILE *out, const char *text) {
	const char first = text[strspn(text, " ")];
	fputs(first != '\0' && strchr("=+-@", first) != NULL ? "\"'" : "\"", out);
	put_quoted(out, text);
	fputs("\",", out);
}

static void put_number_field(FILE *out, const json_t *number) {
	if (json_is_number(number))
		fprintf(out, "%.10g", json_number_value(number));
	fputc(',', out);
}

static void put_csv_row(FILE *out, const json_t *report, const json_t *cell) {
	static const char *const numbers[] = {
		"median", "low", "high", "confidence", "cycles_per_frame", "versus_best"};
	const char *key = NULL;
	json_t *value = NULL, *placements = report_placements(cell);
	size_t index = 0;
	json_object_foreach (json_object_get(cell, "settings"), key, value)
		put_text_field(out, json_string_value(value));
	fprintf(out, "%s,%zu,", text_at(report, "metric"),
	        json_array_size(json_object_get(cell, "values")));
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		put_number_field(out, json_object_get(cell, numbers[i]));
	put_text_field(out, text_at(cell, "verdict"));
	put_text_field(out, text_at(json_object_get(cell, "baseline"), "status"));
	put_text_field(out, text_at(cell, "error"));
	const json_t *const lists[] = {placements, json_object_get(report, "caveats")};
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		fputc('"', out);
		json_array_foreach (lists[i], index, value) {
			fputs(index > 0 ? "; " : i == 0 ? "worker " : "", out);
			put_quoted(out, json_string_value(value));
		}
		fputs(i == 0 ? "\"," : "\"\r\n", out);
	}
	json_decref(placements);
}

void report_write_csv(FILE *out, const json_t *report) {
	size_t index = 0;
	json_t *item = NULL;
	json_array_foreach (json_object_get(report, "matrix"), index, item)
		put_text_field(out, text_at(item, "key") + strspn(text_at(item, "key"), "-"));
	fputs("metric,runs,median,low,high,confidence,cycles_per_frame,versus_best,verdict,"
	      "baseline,error,placement,caveats\r\n",
	      out);
	json_array_foreach (json_object_get(report, "cells"), index, item)
		put_csv_row(out, report, item);
}

static void put_columns(FILE *out, const json_t *rows) {
	size_t widths[COLUMNS_MAX] = {0}, line = 0, column = 0;
	json_t *row = NULL, *text = NULL;
	json_array_foreach (rows, line, row)
		json_array_foreach (row, column, text)
			widths[column] =
				max_u64(widths[column], strlen(ESCAPED(json_string_value(text))));
	json_array_foreach (rows, line, row) {
		json_array_foreach (row, column, text) {
			const bool last = column + 1 == json_array_size(row);
			fprintf(out, "%-*s%s", last ? 0 : (int)widths[column],
			        ESCAPED(json_string_value(text)), last ? "\n" : "  ");
		}
	}
}

void report_write_table(FILE *out, const json_t *report) {
	json_t *rows = report_rows(report), *findings = report_findings(report), *line = NULL;
	size_t index = 0;
	fprintf(out, "bench %s, %s (%s is better)\n", text_at(report, "mode"),
	        text_at(report, "metric"), text_at(report, "better"));
	put_columns(out, rows);
	fputc('\n', out);
	json_array_foreach (findings, index, line)
		fprintf(out, "%s\n", ESCAPED(json_string_value(line)));
	if (json_object_get(report, "best") != NULL)
		fprintf(out, "\n# the best cell%s\n%s",
		        text_at_is(report, "verdict", NO_DIFFERENCE) ? ", though not measurably so"
		                                                     : "",
		        text_at(json_object_get(report, "best"), "paste"));
	json_decref(rows);
	json_decref(findings);
}
