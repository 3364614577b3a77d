// Finds a CSV file's header row and delimiter, and the columns that the stage asks for.
#pragma once

#include "drivers/connectors/files/read/csv_quotes.h"
#include "drivers/connectors/files/read/parse_config.h"

#define NO_COLUMN UINT32_MAX

struct csv_header {
	struct csv_dialect dialect;
	uint32_t count; // 0 if the file has no rows at all
	char **names;
	uint32_t key; // or NO_COLUMN
	uint32_t value;
	uint32_t *order;      // for each column of the first file, its place here; NULL if the same
	uint32_t title_rows;  // rows with text above the header
	uint64_t line;        // of the header, from 1
	uint64_t data_offset; // of the row after it
	uint64_t data_lines;  // before that row
};

// Starts from a new buffer and leaves it at the first data row. Returns 0, WEIR_CLOSED, or -1 with
// `line` set; a column that is not there is a rejection, and `option` then names the option that
// asks for it. Free the header in any case.
int csv_header_read(
	struct csv_header *header, struct read_buffer *buffer, const struct parse_config *config,
	const char **option);
// Sets `order`, or rejects a header whose columns are not those of `first`.
int csv_header_align(
	struct csv_header *header, const struct csv_header *first, struct weir_error *error);

// Completes the header's dialect from the rows in `text`. `row` is room for CSV_COLUMNS_MAX fields.
void csv_sample_rows(
	struct csv_header *header, struct text_span text, uint32_t row_max, struct csv_row *row);
// The slow path of csv_fit_row.
bool csv_drop_surplus(const uint8_t *start, const struct csv_header *header, struct csv_row *row);

// Whether the row at `start` has the header's columns. It drops the empty fields after them, in a
// file whose rows end in a delimiter.
static inline bool
csv_fit_row(const uint8_t *start, const struct csv_header *header, struct csv_row *row) {
	return header->dialect.width == header->count ? row->count == header->count
						      : csv_drop_surplus(start, header, row);
}

void csv_header_free(struct csv_header *header);
