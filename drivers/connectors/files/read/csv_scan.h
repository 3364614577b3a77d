// Finds the fields of one CSV row. Rows end in LF, CRLF or CR. A quote is special only at the start
// of a field.
#pragma once

#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/read_buffer.h"

enum csv_quoting {
	QUOTES_ALWAYS,
	QUOTES_BY_ROW, // quotes are text in a row that is well formed only that way
	QUOTES_NEVER,
};

struct csv_dialect {
	uint8_t delimiter;
	bool padded;     // spaces after a delimiter are not part of the field
	uint8_t quoting; // enum csv_quoting; csv_scan leaves that to csv_quotes.h
	uint32_t width;  // fields in a row
};

struct csv_field {
	uint8_t *text; // without the enclosing quotes
	uint32_t size;
	bool quoted;
	bool escaped; // holds doubled quotes
};

struct csv_row {
	struct csv_field *fields; // the caller's, with room for `last` + 1
	uint32_t last;            // fields beyond it overwrite it
	uint32_t count;           // after an error: the fields before the bad one
	uint32_t size;            // without the line end
	uint32_t span;            // with it
	uint32_t lines;
	bool has_quotes;
	bool quotes_are_text;
	bool ascii; // true only if the row is ASCII, but not for every such row
};

enum csv_status { CSV_ROW, CSV_INCOMPLETE, CSV_UNCLOSED_QUOTE, CSV_TEXT_AFTER_QUOTE };

// Changes no text. Empty text is incomplete, even when final.
enum csv_status
csv_scan(const struct text_span *text, struct csv_dialect dialect, struct csv_row *row);
// For a status that is an error.
const char *csv_error_text(enum csv_status status);
// Whether a space follows every delimiter, in a row that was scanned as padded.
bool csv_is_padded(const struct csv_row *row);
// Undoes doubled quotes, in place.
void csv_unescape(struct csv_field *field);

static inline struct weir_bytes csv_text(const struct csv_field *field) {
	return (struct weir_bytes){field->text, field->size};
}

// Whether the row at `start` holds only delimiters and blanks.
static inline bool
csv_is_blank(const uint8_t *start, struct csv_dialect dialect, const struct csv_row *row) {
	for (uint32_t i = 0; i < row->size; i++) {
		if (start[i] != dialect.delimiter && !is_blank(start[i]))
			return false;
	}
	return true;
}
