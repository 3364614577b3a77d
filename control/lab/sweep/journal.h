// A sweep's folder. Its runs.jsonl has the sweep's identity on the first line and then a line for
// each run, written as the run ends, so that an interrupted sweep loses one run at most.
#pragma once

#include "control/lab/sweep/sweep.h"

#include <limits.h>
#include <stdio.h>

struct journal {
	char folder[PATH_MAX];
	FILE *file;
	json_t **runs; // by cell * repeats + round; NULL where one is still to do
	uint32_t capacity;
	uint32_t count;
};

// Resumes an unfinished run of this sweep unless `fresh`. With no `folder` it takes the first of
// NAME.results, NAME.results-2 and so on that it can resume or that is free. A folder that is named
// and holds anything else is refused unless `fresh`. journal_close follows even a failure.
int journal_open(
	struct journal *journal, const struct sweep *sweep, const char *folder, bool fresh,
	struct weir_error *error);
// Takes the mode's result.
int journal_add(
	struct journal *journal, const struct sweep *sweep, uint32_t cell, uint32_t round,
	json_t *result, struct weir_error *error);
// Marks the sweep as one with nothing left to resume.
int journal_finish(struct journal *journal, struct weir_error *error);
// Writes a file of the folder through `write`.
int journal_write_file(
	const struct journal *journal, const char *name, void (*write)(FILE *, const json_t *),
	const json_t *report, struct weir_error *error);
void journal_close(struct journal *journal);
