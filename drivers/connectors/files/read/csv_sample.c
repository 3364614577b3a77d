// Learns from the rows below a header how they end and how they use quotes.
#include "dataplane/base/units.h"
#include "drivers/connectors/files/read/csv_header.h"

#include <stdlib.h>

enum { SAMPLED_ROWS = 1000 };

// Counts the delimiters at the row's end, up to `most`, and gives the size without them.
static uint32_t
count_trailing(const uint8_t *start, struct csv_dialect dialect, uint32_t most, uint32_t *size) {
	uint32_t count = 0;
	for (uint32_t at = *size; at > 0 && count < most; at--) {
		if (start[at - 1] == dialect.delimiter) {
			count++;
			*size = at - 1;
		} else if (start[at - 1] != ' ') {
			break;
		}
	}
	return count;
}

bool csv_drop_surplus(const uint8_t *start, const struct csv_header *header, struct csv_row *row) {
	uint32_t surplus = header->dialect.width - header->count;
	uint32_t size = row->size;
	uint32_t trailing = count_trailing(start, header->dialect, surplus, &size);
	// If the row has as many fields as the header but ends in a delimiter, it is one field
	// short.
	if (row->count != header->dialect.width || trailing != surplus)
		return row->count == header->count && trailing == 0;
	row->count = header->count;
	row->size = size;
	return true;
}

// Detects a trailing delimiter on the data rows but not the header, or the reverse. Most sampled
// rows must agree, since a single row with an extra field may just have a delimiter in its text.
static void sample_width(struct csv_header *header, struct text_span text, struct csv_row *row) {
	uint32_t width = 0;
	uint32_t rows = 0;
	uint32_t votes = 0;
	bool unnamed_last = header->count > 1 && header->names[header->count - 1][0] == '\0';
	while (rows < SAMPLED_ROWS) {
		if (csv_scan(&text, header->dialect, row) != CSV_ROW) {
			if (!csv_pass_line(&text))
				break;
			continue;
		}
		if (!csv_is_blank(text.at, header->dialect, row)) {
			uint32_t surplus = row->count - header->count;
			bool differs = row->count > header->count
				? count_trailing(text.at, header->dialect, surplus, &row->size) ==
					surplus
				: unnamed_last && row->count + 1 == header->count;
			if (differs && width == 0)
				width = row->count;
			votes += differs && row->count == width;
			rows++;
		}
		text.at += row->span;
	}
	if (votes <= rows / 2)
		return;
	header->dialect.width = width;
	if (width < header->count)
		free(header->names[--header->count]);
}

static bool needs_quotes(const struct csv_row *row, uint8_t delimiter) {
	for (uint32_t i = 0; i < min_u64(row->count, row->last); i++) {
		const struct csv_field *field = &row->fields[i];
		if (field->escaped || memchr(field->text, delimiter, field->size) != NULL)
			return true;
	}
	return row->lines > 1;
}

// If the sample has quotes that can only be text, and no field that needs quoting, all quotes are
// taken as text. A field such as "Heroes" then keeps its quotes.
static void sample_quoting(
	struct csv_dialect *dialect, struct text_span text, uint32_t row_max, struct csv_row *row) {
	if (dialect->quoting != QUOTES_BY_ROW || memchr(text.at, '"', span_size(text)) == NULL)
		return;
	bool as_text = false;
	for (; csv_read_row(&text, *dialect, row_max, row) == CSV_ROW; text.at += row->span) {
		if (row->has_quotes && row->quotes_are_text)
			as_text = true;
		else if (row->has_quotes && needs_quotes(row, dialect->delimiter))
			return;
	}
	if (as_text)
		dialect->quoting = QUOTES_NEVER;
}

void csv_sample_rows(
	struct csv_header *header, struct text_span text, uint32_t row_max, struct csv_row *row) {
	sample_width(header, text, row);
	sample_quoting(&header->dialect, text, row_max, row);
}
