// What a sweep's runs say: which keys matter, which cell is best, and which have become worse.
#pragma once

#include "control/base/human.h"
#include "control/lab/sweep/sweep.h"

#define NO_DIFFERENCE "no measurable difference"
#define TOO_FEW_RUNS "too few runs to tell"

// Whether one key of the matrix changes the metric.
struct key_test {
	const struct sweep_axis *axis;
	const char *verdict;
	double p_value;
	bool matters;
	bool too_few_runs; // to settle it
};

// The cells that agree in every key that is a workload. Only those are compared with each other.
struct workload {
	struct sweep_cell *const *cells;
	uint32_t count;
	const struct sweep_cell *top;  // has the best median; NULL if nothing was measured
	const struct sweep_cell *best; // the same, but NULL unless a key that matters makes it so
};

struct report {
	const struct sweep *sweep;
	const char *better; // "lower" or "higher"
	uint32_t runs;
	bool partial;
	struct key_test keys[SWEEP_AXES_MAX]; // those with several values, except workloads
	uint32_t key_count;
	const char *verdict;
	bool has_workloads; // if not, all cells are one workload
	uint32_t workload_count;
	struct workload workloads[SWEEP_CELLS_MAX];
	struct sweep_cell *rows[SWEEP_CELLS_MAX]; // the cells, workload by workload
	uint32_t noise_runs;                      // that say whether they were noisy
	uint32_t noisy_runs;
	double cpu_lost; // the most in any run
	bool has_events; // the mode reports them, if the machine counts them
	json_t *testbed; // {"caveats", "rig"}; the caller releases it
	bool has_baseline;
	double tolerance;
	uint32_t failed_cells;
};

#define EACH_WORKLOAD(workload, report) \
	for (const struct workload *(workload) = (report)->workloads; \
	     (workload) < (report)->workloads + (report)->workload_count; (workload)++)

// Also fills in the sweep's cells.
void report_init(struct report *report, struct sweep *sweep);
// The p-value of the difference between two cells' values.
double cells_p_value(const struct cell_values *one, const struct cell_values *other);

// causes.c: fills in the cell's noise and events, and adds them to the report's.
void causes_summarise(struct report *report, struct sweep_cell *cell);
// Fills in the cause of a cell that is worse than the best.
void causes_explain(struct sweep_cell *cell, const struct sweep_cell *best);
// Whether any cell has a figure for the event.
bool causes_counted(const struct report *report, enum thread_event event);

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
// A field of the table. Row 0 is the heading, and row N + 1 is `rows[N]`.
struct text_line report_field(const struct report *report, uint32_t row, uint32_t column);
// Calls `put` with each sentence of the conclusions.
void report_findings(const struct report *report, FILE *out, void (*put)(FILE *, const char *));
// The cell's values for the keys that are workloads, or for those that are not.
json_t *report_settings(const struct report *report, const struct sweep_cell *cell, bool workloads);
// The same as "key=value key=value".
struct text_line
report_label(const struct report *report, const struct sweep_cell *cell, bool workloads);
// The cell's choices as lines for a job file, already escaped.
struct text_line
report_settings_to_paste(const struct report *report, const struct sweep_cell *cell);
// An array of texts that say where the kernel had a cell's threads and pages, one for each worker.
json_t *report_placements(const struct sweep_cell *cell);
