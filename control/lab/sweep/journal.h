// A sweep's folder. Its runs.jsonl has the sweep's identity on the first line and then a line for
// each run, written as the run ends, so that an interrupted sweep loses one run at most.
#pragma once

#include "control/lab/sweep/report.h"

struct journal {
	struct sweep *sweep; // whose cells get the runs
	struct text_line folder;
	FILE *file;     // the caller closes it, if it is not NULL
	uint32_t count; // of runs
};

// Resumes an unfinished run of this sweep unless `fresh`. With no `folder` it takes the first of
// NAME.results, NAME.results-2 and so on that it can resume or that is free. A folder that is named
// and holds anything else is refused unless `fresh`. The journal starts zeroed but for `sweep`.
int journal_open(struct journal *journal, const char *folder, bool fresh, struct weir_error *error);
// Takes ownership of the bench mode's result.
int journal_add(
	struct journal *journal, uint32_t cell, uint32_t round, json_t *result,
	struct weir_error *error);
// Marks the sweep as one with nothing left to resume.
int journal_finish(struct journal *journal, struct weir_error *error);
// Writes results.json, results.csv and report.html.
int journal_write_report(
	const struct journal *journal, const struct report *report, struct weir_error *error);
