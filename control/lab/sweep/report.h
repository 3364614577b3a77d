// What a sweep's runs say: which keys matter, which cell is best, and which have become worse.
#pragma once

#include "control/base/human.h"
#include "control/lab/sweep/sweep.h"

#define NO_DIFFERENCE "no measurable difference"

// Whether one key of the matrix changes the metric.
struct key_test {
	const struct sweep_axis *axis;
	const char *verdict;
	double p_value;
	bool matters;
	bool too_few_runs; // for any difference to be significant
};

struct report {
	const struct sweep *sweep;
	const char *better; // "lower" or "higher"
	uint32_t runs;
	bool partial;
	struct key_test keys[SWEEP_AXES_MAX]; // those with several values
	uint32_t key_count;
	const char *verdict;
	const struct sweep_cell *best; // NULL if nothing was measured
	json_t *testbed;               // {"caveats", "rig"}; the caller releases it
	bool has_baseline;
	double tolerance;
	uint32_t failed_cells;
};

// Also fills in the sweep's cells.
void report_init(struct report *report, struct sweep *sweep);
// The p-value of the difference between two cells' values.
double cells_rank_test(const struct cell_values *one, const struct cell_values *other);

// Reads an earlier results.json into the cells, and refuses one that cannot be compared.
int baseline_read(const char *path, struct sweep *sweep, struct weir_error *error);
// Sets each cell's baseline_status, and counts the cells that have become worse.
void baseline_compare(struct report *report, double tolerance);

typedef void report_writer(FILE *out, const struct report *report);
report_writer report_write_json, report_write_csv, report_write_table, report_write_html;

// ---- Text that several writers share. None of it is escaped. ----

// A value of the sweep's metric, with its unit.
struct human report_value(const struct report *report, double value);
uint32_t report_column_count(const struct report *report);
// A field of the table. Row 0 is the heading, and row N + 1 is cell N.
struct text_line report_field(const struct report *report, uint32_t row, uint32_t column);
// Calls `put` with each sentence of the conclusions.
void report_findings(const struct report *report, FILE *out, void (*put)(FILE *, const char *));
// The best cell as lines for a job file, already escaped.
struct text_line report_settings_to_paste(const struct report *report);
// An array of texts that say where the kernel had a cell's threads and pages, one for each worker.
json_t *report_placements(const struct sweep_cell *cell);
