// Works out the decimal mark of a summed column from the start of each file.
#pragma once

#include "drivers/connectors/files/read/csv_header.h"

// What the samples of one file, or of all, have shown.
struct mark_evidence {
	uint64_t points; // values that can only have a decimal point
	uint64_t commas;
	enum decimal_mark first; // the mark of the first such value, or MARK_AUTO
	bool point_beside;       // the same in another column
	bool comma_beside;
	bool hundreds;  // a whole number of three digits
	bool ungrouped; // a longer one without a thousands separator
	bool semicolons;
	bool other_delimiter; // one that says nothing about the mark
};

// Whether the request leaves the mark to evidence.
bool evidence_is_needed(const struct request *request);
// Looks at the rows of `text`, and changes none. `header` is for CSV. Returns 0 or -1.
int evidence_gather(
	struct mark_evidence *evidence, const struct request *request,
	const struct csv_header *header, struct span text, struct weir_error *error);
void evidence_merge(struct mark_evidence *all, const struct mark_evidence *file);
// The mark of one file. `complete` says that `all` covers every file of the stage.
enum decimal_mark
evidence_mark(const struct mark_evidence *file, const struct mark_evidence *all, bool complete);
