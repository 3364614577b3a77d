// One split being read, and what becomes of its bad rows.
#pragma once

#include "drivers/connectors/files/read/parser.h"
#include "drivers/connectors/files/read/split.h"

// It has the rows that start in [begin, end).
struct split_pass {
	struct split_reader *reader;
	const struct file_split *split;
	uint64_t begin;
	uint64_t end;
	struct window window;
	struct request request; // with the input's decimal mark
	struct parser parser;
	bool skipped; // a record since the last mark
	struct csv_header streamed_header;
};

// A row before the split's first is only read to find that one.
static inline bool is_early(const struct split_pass *pass) {
	return window_offset(&pass->window) < pass->begin;
}

// Passes a result on, naming the file and the current line if it is a failure.
int split_locate(struct split_pass *pass, int result);
// Skips the row that the parser has refused, or fails. It is incomplete while its end is not in
// view.
__attribute__((cold)) enum parsed split_take_bad_row(struct split_pass *pass);
// The same for a row that has outgrown records.max-size without ending, of which it never holds
// more. Returns 0, WEIR_CLOSED or -1.
int split_take_long_row(struct split_pass *pass);
