// Turns the next row of a span into a record, for each format.
#pragma once

#include "drivers/connectors/files/read/csv_header.h"

struct parser {
	const struct request *request;
	const struct csv_header *header; // for CSV
	struct csv_row row;              // for CSV: room for a field more than the header has
	// A record whose `value` is NULL has had that value appended here.
	struct buffer rewritten;
	uint64_t lines; // taken so far
	struct weir_error *error;
};

enum parsed { PARSED_ERROR = -1, PARSED_INCOMPLETE, PARSED_NOTHING, PARSED_RECORD };

// Advances `text` past a row that it has dealt with, and may change the row's bytes. An error names
// the column, but not the file or the line.
typedef enum parsed
row_parser(struct parser *parser, struct span *text, struct weir_record *record);

row_parser parse_lines, parse_csv, parse_jsonl, parse_bytes;
extern row_parser *const row_parsers[]; // by format

// ---- For the formats' own use ----

// Sets the record's value from a field, as the request says. Returns 0 or -1.
int parser_take_value(
	struct parser *parser, struct weir_bytes field, enum decimal_mark mark,
	struct weir_record *record);
// Refuses a record above the size limit, or else takes the row's `span` and `lines`.
static inline enum parsed parser_accept(
	struct parser *parser, struct span *text, const struct weir_record *record, size_t span,
	uint32_t lines) {
	if (record != NULL &&
	    (uint64_t)record->key_size + record->value_size > parser->request->record_max) {
		weir_fail(
			parser->error, "key and value are longer than records.max-size (%u bytes)",
			parser->request->record_max);
		return PARSED_ERROR;
	}
	text->at += span;
	parser->lines += lines;
	return record != NULL ? PARSED_RECORD : PARSED_NOTHING;
}
// Finds the next line, without its LF or CRLF, and checks it. PARSED_RECORD means there is one.
enum parsed parser_find_line(
	struct parser *parser, const struct span *text, struct weir_bytes *line, size_t *span);
