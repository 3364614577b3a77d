// Works out the decimal mark of a summed column from the start of each file.
#pragma once

#include "drivers/connectors/files/read/csv_header.h"

// What the samples of one file, or of all, have shown.
struct mark_sample {
	uint64_t points; // values that can only have a decimal point
	uint64_t commas;
	enum decimal_mark first; // the mark of the first such value, or MARK_AUTO
	bool point_beside;       // another column has a value with a decimal point
	bool comma_beside;
	bool hundreds;  // a whole number of three digits
	bool ungrouped; // a longer one without a thousands separator
	bool semicolons;
	bool other_delimiter; // a delimiter that says nothing about the decimal mark
};

// Whether the decimal mark has to be detected from the input.
bool mark_needs_sample(const struct parse_config *config);
// Looks at the rows of `text`, and changes none. `header` is for CSV. Returns 0 or -1.
int mark_sample_take(
	struct mark_sample *sample, const struct parse_config *config,
	const struct csv_header *header, struct text_span text, struct weir_error *error);
void mark_sample_merge(struct mark_sample *all, const struct mark_sample *file);
// The mark of one file. `complete` says that `all` covers every file of the stage.
enum decimal_mark
mark_from_sample(const struct mark_sample *file, const struct mark_sample *all, bool complete);
