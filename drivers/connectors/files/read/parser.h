// Turns the next row of a span into a record, for each format.
#pragma once

#include "dataplane/format/schema.h"
#include "drivers/connectors/files/read/csv_header.h"

struct parser {
	const struct parse_config *config;
	const struct csv_header *header; // for CSV
	struct csv_row row;              // for CSV: room for a field more than the header has
	// A record whose `value` is NULL has had that value appended here.
	struct buffer rewritten;
	uint64_t lines; // taken so far
	struct weir_error *error;
	// After an error: the row may be right, and only the option `decimal` can tell.
	bool undecided;
	bool refused_whole_row; // for CSV, after an error: `row` has its extent
	// For JSON: whether there has been an object, and one with the member that was asked for.
	bool met_object;
	bool met_key;
	bool met_value;
};

enum parsed { PARSED_ERROR = -1, PARSED_INCOMPLETE, PARSED_NOTHING, PARSED_RECORD };

// Advances `text` past a row that it has dealt with, and may change the row's bytes. An error
// changes neither, and names the column, but not the file or the line.
typedef enum parsed
row_parser(struct parser *parser, struct text_span *text, struct weir_record *record);

row_parser parse_lines, parse_csv, parse_jsonl, parse_bytes;
extern row_parser *const row_parsers[]; // by format
// As parse_jsonl for final text, but an object may run over several lines. If the whole object
// becomes the value, its line ends are removed.
row_parser parse_json_message;

// After an error: whether the row is at fault, and not the job or the machine.
static inline bool parser_blames_row(const struct parser *parser) {
	return !parser->undecided && !parser->rewritten.failed;
}

// After an error: steps over the bad row, and gives its bytes without the line end unless `row` is
// NULL. Where quotes are broken that is one line. False if its end is not in view.
bool parser_pass_bad_row(struct parser *parser, struct text_span *text, struct weir_bytes *row);

// At the end of JSON input: rejects a `key` or `value` that no object had. Returns 0 or -1.
int parser_check_members(const struct parser *parser, const struct weir_stage *stage);

// ---- For the formats' own use ----

// Sets the record's value from a field, as the config says. Returns 0 or -1.
int parser_take_value(
	struct parser *parser, struct weir_bytes field, enum decimal_mark mark,
	struct weir_record *record);
// For a config that marks nulls.
static inline void parser_mark_nulls(struct weir_record *record, bool null_key, bool null_value) {
	const uint8_t *mark = (const uint8_t *)NULL_MARK;
	if (null_key)
		*record = (struct weir_record){mark, record->value, 1, record->value_size};
	if (null_value)
		*record = (struct weir_record){record->key, mark, record->key_size, 1};
}
// Steps over a row of `span` bytes and `lines` lines. `record` is NULL if the row gave none.
static inline enum parsed parser_advance(
	struct parser *parser, struct text_span *text, const struct weir_record *record,
	size_t span, uint32_t lines) {
	text->at += span;
	parser->lines += lines;
	return record != NULL ? PARSED_RECORD : PARSED_NOTHING;
}
// Finds the next line, without its LF or CRLF, and checks it. PARSED_RECORD means there is one.
enum parsed parser_find_line(
	struct parser *parser, const struct text_span *text, struct weir_bytes *line, size_t *span);
