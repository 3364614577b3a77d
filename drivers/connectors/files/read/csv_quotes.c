#include "drivers/connectors/files/read/csv_quotes.h"

bool csv_find_line(const struct text_span *text, size_t *size, size_t *span) {
	const uint8_t *end = text->at;
	while (*end != '\n' && *end != '\r')
		end++;
	const uint8_t *last = end + (end[0] == '\r' && end[1] == '\n');
	if (last >= text->end && (!text->final || text->at == text->end))
		return false;
	*size = end - text->at;
	*span = (last < text->end ? last + 1 : text->end) - text->at;
	return true;
}

bool csv_pass_line(struct text_span *text) {
	size_t size = 0;
	size_t span = 0;
	bool found = csv_find_line(text, &size, &span);
	text->at += span;
	return found;
}

// Whether the line at `at` has the right number of fields when its quotes are read as text.
static bool line_fits(const uint8_t *at, struct csv_dialect dialect) {
	uint32_t count = 1;
	for (; *at != '\n' && *at != '\r'; at++)
		count += *at == dialect.delimiter;
	return count == dialect.width;
}

// Whether the last line of a multi-line row has the right number of fields by itself. A real quoted
// field can make the row's first line look complete, or its last, but not both. So if both do, the
// quotes are text.
static bool last_line_fits(const uint8_t *start, struct csv_dialect dialect, uint32_t size) {
	const uint8_t *at = start + size;
	while (at > start && at[-1] != '\n' && at[-1] != '\r')
		at--;
	return dialect.width > 1 && line_fits(at, dialect);
}

bool csv_has_stray_quotes(
	const struct text_span *text, struct csv_dialect dialect, const struct csv_row *row) {
	struct text_span second = *text;
	return last_line_fits(text->at, dialect, row->size) &&
		(line_fits(text->at, dialect) ||
	         (row->lines > 2 && csv_pass_line(&second) && line_fits(second.at, dialect)));
}

static void split_line(uint8_t *at, struct csv_dialect dialect, struct csv_row *row) {
	const uint8_t *end = at + row->size;
	for (row->count = 0;; at++) {
		while (dialect.padded && row->count > 0 && *at == ' ')
			at++;
		uint8_t *start = at;
		while (at < end && *at != dialect.delimiter)
			at++;
		row->fields[row->count < row->last ? row->count : row->last] =
			(struct csv_field){start, at - start};
		row->count++;
		if (at == end)
			return;
	}
}

enum csv_status csv_review_quotes(
	const struct text_span *text, struct csv_dialect dialect, uint32_t row_max,
	enum csv_status status, struct csv_row *row) {
	row->quotes_are_text = false;
	bool by_row = dialect.quoting == QUOTES_BY_ROW;
	// The result must not depend on how much text is buffered, or two splits could disagree
	// about a row.
	if (by_row && status == CSV_INCOMPLETE && span_size(*text) <= (size_t)row_max + 1)
		return status;
	if (by_row && status == CSV_ROW && row->size <= row_max &&
	    (row->lines == 1 ? row->count == dialect.width
	                     : !last_line_fits(text->at, dialect, row->size)))
		return status;
	size_t size = 0;
	size_t span = 0;
	if (!csv_find_line(text, &size, &span))
		return CSV_INCOMPLETE;
	if (by_row && !line_fits(text->at, dialect))
		return status;
	*row = (struct csv_row){row->fields,
	                        row->last,
	                        0,
	                        size,
	                        span,
	                        1,
	                        .has_quotes = true,
	                        .quotes_are_text = true};
	split_line(text->at, dialect, row);
	return CSV_ROW;
}
