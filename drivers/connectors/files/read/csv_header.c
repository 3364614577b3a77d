#include "drivers/connectors/files/read/csv_header.h"

#include "dataplane/base/error.h"
#include "dataplane/base/nearest.h"
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/csv_sniff.h"
#include "drivers/connectors/files/read/signature.h"

#include <stdlib.h>

// Counts the columns of that name, or failing that of a like one, and finds the first.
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

static int take_names(struct csv_header *header, struct window *window, struct csv_row *row) {
	struct weir_error *error = window->error;
	header->dialect.padded = header->dialect.delimiter != ' ';
	enum csv_status status = csv_read_row(&window->text, header->dialect, UINT32_MAX, row);
	struct weir_bytes text = {window->text.at, status == CSV_ROW ? row->size : 0};
	if (status != CSV_ROW)
		return weir_fail(error, "column %u: %s", row->count + 1, csv_complaint(status));
	if (text_utf8_size(text) < text.size || memchr(text.data, 0, text.size) != NULL)
		return refuse_encoding(&window->text, error);
	if (row->count > CSV_COLUMNS_MAX)
		return weir_fail(error, "more than the limit of %d columns", CSV_COLUMNS_MAX);
	header->dialect.padded &= csv_is_padded(row);
	header->dialect.width = row->count;
	// A writer that quotes names quotes all text that needs it.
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
	window->text.at += row->span;
	header->data_offset = window_offset(window);
	header->data_lines = header->line - 1 + row->lines;
	return 0;
}

// A pipe may have brought no more than the header so far.
static int await_row(struct window *window, uint32_t row_max) {
	int result = 0;
	for (struct span text = window->text;
	     result == 0 && !text.final && span_size(text) <= row_max && !csv_pass_line(&text);
	     text = window->text)
		result = window_fill(window);
	return result;
}

static int
sniff(struct window *window, const struct request *request, struct csv_row *row,
      struct csv_sniff *found) {
	int result = signature_check(window);
	while (result == 0) {
		*found = csv_sniff(window->text, request, row);
		if (found->sure)
			break;
		if (span_size(window->text) > request->record_max)
			return found->found ? 0 : refuse_long_row(request, window->error);
		result = window_fill(window);
	}
	return result;
}

static int read_header(
	struct csv_header *header, struct window *window, const struct request *request,
	struct csv_row *row, const char **option) {
	struct csv_sniff found = {0};
	int result = sniff(window, request, row, &found);
	if (result != 0 || !found.found)
		return result;
	header->dialect.delimiter = found.delimiter;
	if (request->quoting != QUOTES_BY_ROW || found.delimiter == '\t')
		header->dialect.quoting = request->quoting;
	header->title_rows = found.title_rows;
	header->line += found.lines;
	window->text.at += found.offset;
	if (take_names(header, window, row) < 0)
		return -1;
	if ((result = await_row(window, request->record_max)) != 0)
		return result;
	csv_sample_rows(header, window->text, request->record_max, row);
	*option = "delimiter";
	if (found.tied)
		return weir_reject(window->error, "two delimiters fit the header; set 'delimiter'");
	*option = "key";
	if (need_column(header, request->key, &header->key, window->error) < 0)
		return -1;
	*option = "value";
	return need_column(header, request->value, &header->value, window->error);
}

int csv_header_read(
	struct csv_header *header, struct window *window, const struct request *request,
	const char **option) {
	*header = (struct csv_header){.line = 1};
	struct csv_row row = {
		malloc((CSV_COLUMNS_MAX + 1) * sizeof(struct csv_field)), CSV_COLUMNS_MAX};
	int result = row.fields == NULL ? error_no_memory(window->error)
					: read_header(header, window, request, &row, option);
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
