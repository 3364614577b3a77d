#include "drivers/connectors/files/read/parser.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/magic_number.h"

#define CHUNK_SIZE (64 * KIB)

int parser_take_value(
	struct parser *parser, struct weir_bytes field, enum decimal_mark mark,
	struct weir_record *record) {
	if (parser->config->value_use == VALUE_UNUSED)
		return 0;
	if (parser->config->value_use == VALUE_NUMBER) {
		size_t before = parser->rewritten.size;
		int result = number_clean(&field, mark, &parser->rewritten, parser->error);
		if (result < 0) {
			parser->undecided = result == NUMBER_UNDECIDED;
			return -1;
		}
		if (result > 0)
			field = (struct weir_bytes){NULL, parser->rewritten.size - before};
	}
	record->value = field.data;
	record->value_size = field.size;
	return 0;
}

static inline bool find_line(const struct text_span *text, struct weir_bytes *line, size_t *span) {
	const uint8_t *end = rawmemchr(text->at, '\n');
	*span = end - text->at + (end < text->end);
	*line = (struct weir_bytes){text->at, end - text->at - (end > text->at && end[-1] == '\r')};
	return end < text->end || (text->final && text->at < text->end);
}

enum parsed parser_find_line(
	struct parser *parser, const struct text_span *text, struct weir_bytes *line,
	size_t *span) {
	if (!find_line(text, line, span))
		return PARSED_INCOMPLETE;
	if (line->size > parser->config->record_max)
		return refuse_long_row(parser->config, parser->error);
	size_t valid = text_utf8_size(*line);
	if (valid == line->size)
		return PARSED_RECORD;
	refuse_encoding(text, parser->error);
	return error_prefix(parser->error, "byte %zu", valid + 1);
}

bool parser_pass_bad_row(struct parser *parser, struct text_span *text, struct weir_bytes *row) {
	struct weir_bytes bytes = {text->at};
	size_t span = 0;
	uint32_t lines = 1;
	if (parser->refused_whole_row) {
		bytes.size = parser->row.size;
		span = parser->row.span;
		lines = parser->row.lines;
	} else if (
		parser->config->format == FORMAT_CSV ? !csv_find_line(text, &bytes.size, &span)
						     : !find_line(text, &bytes, &span)) {
		return false;
	}
	parser->refused_whole_row = parser->undecided = false;
	parser_advance(parser, text, NULL, span, lines);
	if (row != NULL)
		*row = bytes;
	return true;
}

// Fields are numbered from 1. Without a delimiter, runs of blanks separate them, as in awk.
static int take_field(
	struct parser *parser, struct weir_bytes line, uint32_t number, struct weir_bytes *field) {
	const uint8_t delimiter = parser->config->delimiter;
	const uint8_t *at = line.data;
	const uint8_t *end = at + line.size;
	uint32_t count = 0;
	while (at <= end) {
		while (delimiter == 0 && at < end && is_blank(*at))
			at++;
		if (delimiter == 0 && at == end)
			break;
		const uint8_t *start = at;
		while (at < end && (delimiter == 0 ? !is_blank(*at) : *at != delimiter))
			at++;
		*field = (struct weir_bytes){start, at++ - start};
		if (++count == number)
			return 0;
	}
	return weir_fail(parser->error, "column %u: the line ends after field %u", number, count);
}

enum parsed parse_lines(struct parser *parser, struct text_span *text, struct weir_record *record) {
	const struct parse_config *config = parser->config;
	struct weir_bytes line = {0};
	size_t span = 0;
	enum parsed found = parser_find_line(parser, text, &line, &span);
	if (found != PARSED_RECORD)
		return found;
	if (line_is_key_only(config)) {
		*record = (struct weir_record){line.data, line.data, line.size, 0};
		return parser_advance(parser, text, record, span, 1);
	}
	if (text_trim(line).size == 0)
		return parser_advance(parser, text, NULL, span, 1);
	struct weir_bytes key = line;
	struct weir_bytes value = line;
	if ((config->key_field != 0 && take_field(parser, line, config->key_field, &key) < 0) ||
	    (config->value_field != 0 && take_field(parser, line, config->value_field, &value) < 0))
		return PARSED_ERROR;
	*record = (struct weir_record){key.data, line.data, key.size, 0};
	enum decimal_mark mark = default_mark(config, config->delimiter);
	if (parser_take_value(parser, value, mark, record) < 0)
		return error_prefix(parser->error, "column %u", config->value_field);
	return parser_advance(parser, text, record, span, 1);
}

enum parsed parse_bytes(struct parser *parser, struct text_span *text, struct weir_record *record) {
	size_t size = min_u64(span_size(*text), min_u64(CHUNK_SIZE, parser->config->record_max));
	*record = (struct weir_record){text->at, text->at, 0, size};
	return size == 0 ? PARSED_INCOMPLETE : parser_advance(parser, text, record, size, 0);
}

row_parser *const row_parsers[] = {
	[FORMAT_LINES] = parse_lines,
	[FORMAT_CSV] = parse_csv,
	[FORMAT_JSONL] = parse_jsonl,
	[FORMAT_BYTES] = parse_bytes,
};
