#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/csv.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/parser.h"

// Puts the column, from 0, before the error's message.
static enum parsed in_column(const struct parser *parser, uint32_t column) {
	if (column >= parser->header->count)
		return error_prefix(parser->error, "column %u", column + 1);
	return error_prefix(
		parser->error, "column %u (%.*s)", column + 1,
		EXCERPT(text_of(parser->header->names[column])));
}

static enum parsed refuse_count(const struct parser *parser) {
	uint32_t found = parser->row.count;
	uint32_t wanted = parser->header->count;
	weir_fail(
		parser->error, "the row has %u field%s, but the header on line %lu has %u", found,
		plural(found), (unsigned long)parser->header->line, wanted);
	return in_column(parser, found < wanted ? found : wanted);
}

static int check_encoding(const struct parser *parser, const uint8_t *start) {
	const struct csv_row *row = &parser->row;
	size_t valid = text_utf8_size((struct weir_bytes){start, row->size});
	if (valid == row->size)
		return 0;
	uint32_t column = 0;
	while (column + 1 < row->count && row->fields[column + 1].text <= start + valid)
		column++;
	weir_fail(parser->error, NOT_UTF8);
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
		csv_unescape(field);
		if (i > 0)
			buffer_append(&parser->rewritten, ",", 1);
		// Quotes tell an empty string from a null, and a row of blanks from no row.
		if (field->quoted && text_trim(csv_text(field)).size == 0)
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

enum parsed parse_csv(struct parser *parser, struct span *text, struct weir_record *record) {
	const struct csv_header *header = parser->header;
	struct csv_row *row = &parser->row;
	const uint8_t *start = text->at;
	enum csv_status status = csv_scan(text, header->dialect, row);
	if (status == CSV_INCOMPLETE)
		return PARSED_INCOMPLETE;
	if (status != CSV_ROW) {
		weir_fail(parser->error, "%s", csv_complaint(status));
		return in_column(parser, row->count);
	}
	if (row->size > parser->request->record_max)
		return refuse_long_row(parser->request, parser->error);
	if (csv_is_blank(start, header->dialect, row))
		return parser_accept(parser, text, NULL, row->span, row->lines);
	if (row->count != header->count)
		return refuse_count(parser);
	if (!row->ascii && check_encoding(parser, start) < 0)
		return PARSED_ERROR;

	struct weir_bytes key = {start, 0};
	if (header->key != NO_COLUMN)
		key = field_text(&row->fields[header->key]);
	*record = (struct weir_record){key.data, start, key.size, 0};
	if (parser->request->value_use == VALUE_ROW) {
		if (take_row(parser, start, record) < 0)
			return PARSED_ERROR;
	} else if (parser->request->value_use != VALUE_UNUSED) {
		struct weir_bytes value = field_text(&row->fields[header->value]);
		if (parser_take_value(parser, value, header->mark, record) < 0)
			return in_column(parser, header->value);
	}
	return parser_accept(parser, text, record, row->span, row->lines);
}
