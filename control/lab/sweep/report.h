// What a sweep's runs say, as JSON, and that JSON in other forms.
#pragma once

#include "control/lab/sweep/sweep.h"

#include <stdio.h>

#define NO_DIFFERENCE "no measurable difference"
// The chance of reporting any difference in a sweep of keys that change nothing.
#define FALSE_ALARM_CHANCE 0.01

// report.c. `runs` is as in struct journal, `errors` has a text or a null for each cell, and
// `skipped` marks the cells that were left out as impossible.
json_t *report_new(
	const struct sweep *sweep, json_t *const *runs, const json_t *errors, const bool *skipped);

// baseline.c: reads an earlier report, and refuses one that cannot be compared with this sweep.
json_t *baseline_read(const char *path, const struct sweep *sweep, struct weir_error *error);
// Adds "baseline" to the report and its cells. False if a cell has become worse.
bool baseline_compare(json_t *report, const json_t *baseline, double tolerance);
// For two cells of reports: the chance of values that differ this much by luck.
double cells_rank_test(const json_t *one, const json_t *other);

void report_write_json(FILE *out, const json_t *report);
void report_write_csv(FILE *out, const json_t *report);
// One page that loads nothing and has no script.
void report_write_html(FILE *out, const json_t *report);
void report_write_table(FILE *out, const json_t *report);
