// Tells quotes that enclose a field from those that are text, as in most tab-separated files.
#pragma once

#include "drivers/connectors/files/read/csv_scan.h"

// Finds the end of the first line of `text`, ignoring quotes. Returns false if `text` ends first.
bool csv_find_line(const struct text_span *text, size_t *size, size_t *span);
// Steps over that line.
bool csv_pass_line(struct text_span *text);

// Whether a row of several lines looks like separate rows that two stray quotes have joined.
bool csv_has_stray_quotes(
	const struct text_span *text, struct csv_dialect dialect, const struct csv_row *row);

// Reads a row that has quotes again with them as text, if the dialect says so. `status` is
// csv_scan's. Sets the row's `quotes_are_text`.
enum csv_status csv_review_quotes(
	const struct text_span *text, struct csv_dialect dialect, uint32_t row_max,
	enum csv_status status, struct csv_row *row);

// csv_scan, with the dialect's quoting.
static inline enum csv_status csv_read_row(
	const struct text_span *text, struct csv_dialect dialect, uint32_t row_max,
	struct csv_row *row) {
	enum csv_status status = csv_scan(text, dialect, row);
	return row->has_quotes && dialect.quoting != QUOTES_ALWAYS
		? csv_review_quotes(text, dialect, row_max, status, row)
		: status;
}
