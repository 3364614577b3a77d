#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/csv.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/magic_number.h"
#include "drivers/connectors/files/read/parser.h"

// Puts the column, from 0, before the error's message.
static enum parsed in_column(const struct parser *parser, uint32_t column) {
	if (column >= parser->header->count)
		return error_prefix(parser->error, "column %u", column + 1);
	return error_prefix(
		parser->error, "column %u (%.*s)", column + 1,
		EXCERPT(text_of(parser->header->names[column])));
}

__attribute__((cold)) static enum parsed refuse_count(const struct parser *parser) {
	uint32_t found = parser->row.count;
	uint32_t wanted = parser->header->count;
	if (found == wanted) {
		weir_fail(parser->error, "the row lacks a field before its closing delimiter");
		return in_column(parser, wanted - 1);
	}
	weir_fail(
		parser->error, "the row has %u field%s, but the header on line %lu has %u", found,
		plural(found), (unsigned long)parser->header->line, wanted);
	return in_column(parser, found < wanted ? found : wanted);
}

static int check_encoding(const struct parser *parser, const struct text_span *text) {
	const struct csv_row *row = &parser->row;
	const uint8_t *start = text->at;
	size_t valid = text_utf8_size((struct weir_bytes){start, row->size});
	if (valid == row->size)
		return 0;
	uint32_t column = 0;
	while (column + 1 < row->count && row->fields[column + 1].text <= start + valid)
		column++;
	refuse_encoding(text, parser->error);
	return in_column(parser, column);
}

// A row that is not already in the output's form is written again, field by field.
static int take_row(struct parser *parser, const uint8_t *start, struct weir_record *record) {
	const struct csv_header *header = parser->header;
	struct csv_row *row = &parser->row;
	if (header->dialect.delimiter == ',' && !header->dialect.padded && header->order == NULL &&
	    !row->has_quotes) {
		record->value = start;
		record->value_size = row->size;
		return 0;
	}
	size_t before = parser->rewritten.size;
	for (uint32_t i = 0; i < row->count; i++) {
		struct csv_field *field =
			&row->fields[header->order != NULL ? header->order[i] : i];
		if (i > 0)
			buffer_append(&parser->rewritten, ",", 1);
		// Quotes tell an empty string from a null, and a row of blanks from no row.
		if (field->escaped || (field->quoted && text_trim(csv_text(field)).size == 0))
			buffer_append(&parser->rewritten, field->text - 1, field->size + 2);
		else
			csv_append_field(&parser->rewritten, csv_text(field));
	}
	record->value = NULL;
	record->value_size = parser->rewritten.size - before;
	return parser->rewritten.failed ? error_no_memory(parser->error) : 0;
}

static struct weir_bytes field_text(struct csv_field *field) {
	if (field->escaped)
		csv_unescape(field);
	return csv_text(field);
}

static bool is_null(const struct csv_field *field) {
	return field->size == 0 && !field->quoted;
}

static inline int
take_value(struct parser *parser, const struct text_span *text, struct weir_record *record) {
	const struct parse_config *config = parser->config;
	const struct csv_header *header = parser->header;
	if (config->value_use == VALUE_ROW)
		return take_row(parser, text->at, record);
	struct csv_field *field = &parser->row.fields[header->value];
	struct weir_bytes value =
		config->value_use == VALUE_NUMBER ? csv_text(field) : field_text(field);
	enum decimal_mark mark = default_mark(config, header->dialect.delimiter);
	return parser_take_value(parser, value, mark, record) < 0 ? in_column(parser, header->value)
								  : 0;
}

// Nothing may change the row's bytes until it is known to be good.
static inline int
take_fields(struct parser *parser, const struct text_span *text, struct weir_record *record) {
	const struct parse_config *config = parser->config;
	const struct csv_header *header = parser->header;
	struct csv_row *row = &parser->row;
	if (!csv_fit_row(text->at, header, row))
		return refuse_count(parser);
	if (!row->ascii && check_encoding(parser, text) < 0)
		return -1;
	*record = (struct weir_record){text->at, text->at};
	if (config->value_use != VALUE_UNUSED && take_value(parser, text, record) < 0)
		return -1;
	if (header->key != NO_COLUMN) {
		struct weir_bytes key = field_text(&row->fields[header->key]);
		record->key = key.data;
		record->key_size = key.size;
	}
	if (config->marks_nulls)
		parser_mark_nulls(
			record, header->key != NO_COLUMN && is_null(&row->fields[header->key]),
			is_null(&row->fields[header->value]));
	return 0;
}

// A bad row's fields may have been cut down to the header's, so it is read again for its extent.
__attribute__((cold)) static enum parsed
refuse_row(struct parser *parser, const struct text_span *text) {
	struct csv_dialect dialect = parser->header->dialect;
	struct csv_row *row = &parser->row;
	csv_read_row(text, dialect, parser->config->record_max, row);
	parser->refused_whole_row = row->lines > 1 && !csv_has_stray_quotes(text, dialect, row);
	return PARSED_ERROR;
}

enum parsed parse_csv(struct parser *parser, struct text_span *text, struct weir_record *record) {
	const struct csv_header *header = parser->header;
	struct csv_row *row = &parser->row;
	enum csv_status status =
		csv_read_row(text, header->dialect, parser->config->record_max, row);
	if (status == CSV_INCOMPLETE)
		return PARSED_INCOMPLETE;
	if (status != CSV_ROW) {
		weir_fail(parser->error, "%s", csv_error_text(status));
		return in_column(parser, row->count);
	}
	if (row->size > parser->config->record_max)
		return refuse_long_row(parser->config, parser->error);
	// Most rows show by their first byte that they are not blank.
	if ((*text->at <= ' ' || *text->at == header->dialect.delimiter) &&
	    csv_is_blank(text->at, header->dialect, row))
		return parser_advance(parser, text, NULL, row->span, row->lines);
	if (take_fields(parser, text, record) < 0)
		return refuse_row(parser, text);
	return parser_advance(parser, text, record, row->span, row->lines);
}
