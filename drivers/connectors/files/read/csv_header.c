#include "drivers/connectors/files/read/csv_header.h"

#include "dataplane/base/error.h"
#include "dataplane/base/nearest.h"
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/csv_sniff.h"
#include "drivers/connectors/files/read/magic_number.h"

#include <stdlib.h>

// Counts the columns with this name and finds the first. If there is none, it tries again with
// names_alike.
static uint32_t find_column(const struct csv_header *header, const char *name, uint32_t *column) {
	uint32_t count = 0;
	for (int loosely = 0; loosely < 2 && count == 0; loosely++) {
		for (uint32_t i = 0; i < header->count; i++) {
			bool same = loosely ? names_alike(text_of(header->names[i]), text_of(name))
					    : strcmp(header->names[i], name) == 0;
			if (same && count++ == 0)
				*column = i;
		}
	}
	return count;
}

static int need_column(
	const struct csv_header *header, const char *name, uint32_t *column,
	struct weir_error *error) {
	*column = NO_COLUMN;
	uint32_t count = name == NULL ? 1 : find_column(header, name, column);
	if (count == 1)
		return 0;
	if (count > 1)
		return weir_reject(error, "%u columns are named '%s'", count, name);
	struct nearest nearest = {.typed = name};
	for (uint32_t i = 0; i < header->count; i++)
		nearest_offer(&nearest, header->names[i]);
	return weir_reject(
		error, "the header has no column '%s'; the nearest is '%.*s'", name,
		EXCERPT(text_of(nearest.best)));
}

static int take_names(struct csv_header *header, struct read_buffer *buffer, struct csv_row *row) {
	struct weir_error *error = buffer->error;
	header->dialect.padded = header->dialect.delimiter != ' ';
	enum csv_status status = csv_read_row(&buffer->text, header->dialect, UINT32_MAX, row);
	struct weir_bytes text = {buffer->text.at, status == CSV_ROW ? row->size : 0};
	if (status != CSV_ROW)
		return weir_fail(error, "column %u: %s", row->count + 1, csv_error_text(status));
	if (text_utf8_size(text) < text.size || memchr(text.data, 0, text.size) != NULL)
		return refuse_encoding(&buffer->text, error);
	if (row->count > CSV_COLUMNS_MAX)
		return weir_fail(error, "more than the limit of %d columns", CSV_COLUMNS_MAX);
	header->dialect.padded &= csv_is_padded(row);
	header->dialect.width = row->count;
	// A program that quotes the column names can be trusted to quote every field that needs it.
	if (header->dialect.quoting == QUOTES_BY_ROW && row->has_quotes && !row->quotes_are_text &&
	    row->fields[0].quoted && row->fields[row->count - 1].quoted)
		header->dialect.quoting = QUOTES_ALWAYS;
	header->names = calloc(row->count, sizeof(*header->names));
	if (header->names == NULL)
		return error_no_memory(error);
	for (; header->count < row->count; header->count++) {
		struct csv_field *field = &row->fields[header->count];
		csv_unescape(field);
		struct weir_bytes name = text_trim(csv_text(field));
		header->names[header->count] = strndup(name.data, name.size);
		if (header->names[header->count] == NULL)
			return error_no_memory(error);
	}
	buffer->text.at += row->span;
	header->data_offset = read_buffer_offset(buffer);
	header->data_lines = header->line - 1 + row->lines;
	return 0;
}

// Waits for the first data row, since a pipe may have delivered only the header so far.
static int await_row(struct read_buffer *buffer, uint32_t row_max) {
	int result = 0;
	for (struct text_span text = buffer->text;
	     result == 0 && !text.final && span_size(text) <= row_max && !csv_pass_line(&text);
	     text = buffer->text)
		result = read_buffer_fill(buffer);
	return result;
}

static int
sniff(struct read_buffer *buffer, const struct parse_config *config, struct csv_row *row,
      struct csv_sniff *found) {
	int result = magic_number_check(buffer);
	while (result == 0) {
		*found = csv_sniff(buffer->text, config, row);
		if (found->sure)
			break;
		if (span_size(buffer->text) > config->record_max)
			return found->found ? 0 : refuse_long_row(config, buffer->error);
		result = read_buffer_fill(buffer);
	}
	return result;
}

static int read_header(
	struct csv_header *header, struct read_buffer *buffer, const struct parse_config *config,
	struct csv_row *row, const char **option) {
	struct csv_sniff found = {0};
	int result = sniff(buffer, config, row, &found);
	if (result != 0 || !found.found)
		return result;
	header->dialect.delimiter = found.delimiter;
	if (config->quoting != QUOTES_BY_ROW || found.delimiter == '\t')
		header->dialect.quoting = config->quoting;
	header->title_rows = found.title_rows;
	header->line += found.lines;
	buffer->text.at += found.offset;
	if (take_names(header, buffer, row) < 0)
		return -1;
	if ((result = await_row(buffer, config->record_max)) != 0)
		return result;
	csv_sample_rows(header, buffer->text, config->record_max, row);
	*option = "delimiter";
	if (found.tied)
		return weir_reject(buffer->error, "two delimiters fit the header; set 'delimiter'");
	*option = "key";
	if (need_column(header, config->key, &header->key, buffer->error) < 0)
		return -1;
	*option = "value";
	return need_column(header, config->value, &header->value, buffer->error);
}

int csv_header_read(
	struct csv_header *header, struct read_buffer *buffer, const struct parse_config *config,
	const char **option) {
	*header = (struct csv_header){.line = 1};
	struct csv_row row = {
		malloc((CSV_COLUMNS_MAX + 1) * sizeof(struct csv_field)), CSV_COLUMNS_MAX};
	int result = row.fields == NULL ? error_no_memory(buffer->error)
					: read_header(header, buffer, config, &row, option);
	free(row.fields);
	return result;
}

int csv_header_align(
	struct csv_header *header, const struct csv_header *first, struct weir_error *error) {
	uint32_t same = 0;
	while (same < first->count && same < header->count &&
	       strcmp(first->names[same], header->names[same]) == 0)
		same++;
	if (same == first->count && same == header->count)
		return 0;
	header->order = calloc(first->count + 1, sizeof(*header->order));
	if (header->order == NULL)
		return error_no_memory(error);
	for (uint32_t i = 0; i < first->count; i++) {
		if (need_column(header, first->names[i], &header->order[i], error) < 0)
			return -1;
	}
	for (uint32_t i = 0; i < header->count; i++) {
		uint32_t column = 0;
		if (find_column(first, header->names[i], &column) != 1 ||
		    header->order[column] != i)
			return weir_reject(
				error, "column '%.*s' has no match in the first file",
				EXCERPT(text_of(header->names[i])));
	}
	if (header->count != first->count)
		return weir_reject(
			error, "%u column%s for %u", header->count, plural(header->count),
			first->count);
	return 0;
}

void csv_header_free(struct csv_header *header) {
	for (uint32_t i = 0; i < header->count; i++)
		free(header->names[i]);
	free(header->names);
	free(header->order);
}
