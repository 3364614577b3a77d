#include "drivers/connectors/files/read/evidence.h"

#include "dataplane/base/error.h"
#include "drivers/connectors/files/read/parser.h"

#include <stdlib.h>

enum {
	ENOUGH_PROOFS = 100,
	ROWS_WITH_OTHER_COLUMNS = 1000,
	GROUP_DIGITS = 3,
};

bool evidence_is_needed(const struct request *request) {
	return request->value_use == VALUE_NUMBER && request->mark == MARK_AUTO &&
		(request->format == FORMAT_CSV || request->format == FORMAT_LINES);
}

static size_t leading_digits(struct weir_bytes *text) {
	*text = text_trim(*text);
	const uint8_t *bytes = text->data;
	size_t sign = text->size > 0 && bytes[0] == '-';
	size_t at = sign;
	while (at < text->size && is_digit(bytes[at]))
		at++;
	*text = (struct weir_bytes){bytes + sign, text->size - sign};
	return at - sign;
}

static void note_value(struct mark_evidence *evidence, struct weir_bytes text) {
	size_t digits = leading_digits(&text);
	if (digits == text.size) {
		evidence->hundreds |= digits == GROUP_DIGITS;
		evidence->ungrouped |= digits > GROUP_DIGITS;
		return;
	}
	enum decimal_mark mark = number_mark(text);
	if (evidence->first == MARK_AUTO && mark != MARK_UNKNOWN)
		evidence->first = mark;
	evidence->points += mark == MARK_POINT;
	evidence->commas += mark == MARK_COMMA;
}

static void note_other(struct mark_evidence *evidence, struct weir_bytes text) {
	size_t digits = leading_digits(&text);
	enum decimal_mark mark =
		digits > 0 && digits < text.size ? number_mark(text) : MARK_UNKNOWN;
	evidence->point_beside |= mark == MARK_POINT;
	evidence->comma_beside |= mark == MARK_COMMA;
}

static bool wants_more(const struct mark_evidence *evidence) {
	return evidence->points + evidence->commas < ENOUGH_PROOFS;
}

static int gather_csv(
	struct mark_evidence *evidence, const struct request *request,
	const struct csv_header *header, struct span text, struct weir_error *error) {
	struct csv_row row = {calloc(header->count + 1, sizeof(*row.fields)), header->count};
	if (row.fields == NULL)
		return error_no_memory(error);
	for (uint32_t rows = 0; wants_more(evidence); rows++) {
		if (csv_read_row(&text, header->dialect, request->record_max, &row) != CSV_ROW) {
			if (!csv_pass_line(&text))
				break;
			continue;
		}
		if (csv_fit_row(text.at, header, &row)) {
			note_value(evidence, csv_text(&row.fields[header->value]));
			for (uint32_t i = 0; rows < ROWS_WITH_OTHER_COLUMNS && i < row.count; i++)
				note_other(evidence, csv_text(&row.fields[i]));
		}
		text.at += row.span;
	}
	free(row.fields);
	return 0;
}

static void
gather_lines(struct mark_evidence *evidence, const struct request *request, struct span text) {
	struct request as_text = *request;
	as_text.value_use = VALUE_TEXT;
	struct weir_error ignored;
	struct parser parser = {&as_text, .error = &ignored};
	for (enum parsed parsed = PARSED_NOTHING;
	     parsed != PARSED_INCOMPLETE && wants_more(evidence);) {
		struct weir_record record;
		parsed = parse_lines(&parser, &text, &record);
		if (parsed == PARSED_RECORD)
			note_value(evidence, (struct weir_bytes){record.value, record.value_size});
		else if (parsed == PARSED_ERROR && !parser_pass_bad_row(&parser, &text, NULL))
			break;
	}
}

int evidence_gather(
	struct mark_evidence *evidence, const struct request *request,
	const struct csv_header *header, struct span text, struct weir_error *error) {
	bool csv = request->format == FORMAT_CSV;
	if (csv && header->count == 0)
		return 0;
	uint8_t delimiter = csv ? header->dialect.delimiter : request->delimiter;
	evidence->semicolons = delimiter == ';';
	evidence->other_delimiter = !suggests_point(delimiter);
	if (csv)
		return gather_csv(evidence, request, header, text, error);
	gather_lines(evidence, request, text);
	return 0;
}

// A stray value among many is a bad record, and says nothing of the file.
static enum decimal_mark proven_mark(const struct mark_evidence *file) {
	if (file->points == file->commas)
		return MARK_UNKNOWN;
	return file->points > file->commas ? MARK_POINT : MARK_COMMA;
}

void evidence_merge(struct mark_evidence *all, const struct mark_evidence *file) {
	enum decimal_mark mark = proven_mark(file);
	all->points += mark == MARK_COMMA ? 0 : file->points;
	all->commas += mark == MARK_POINT ? 0 : file->commas;
	all->point_beside |= file->point_beside;
	all->comma_beside |= file->comma_beside;
	all->hundreds |= file->hundreds;
	all->ungrouped |= file->ungrouped;
	all->semicolons |= file->semicolons;
	all->other_delimiter |= file->other_delimiter;
}

enum decimal_mark
evidence_mark(const struct mark_evidence *file, const struct mark_evidence *all, bool complete) {
	if (all->points > 0 && all->commas > 0)
		return proven_mark(file);
	if (all->points + all->commas > 0)
		return proven_mark(all);
	if (!complete || all->semicolons || all->comma_beside)
		return MARK_UNKNOWN;
	if (all->point_beside || all->ungrouped)
		return MARK_LIKELY_POINT;
	// 850 beside 1.234 is how whole numbers look with thousands separators.
	return all->other_delimiter || all->hundreds ? MARK_UNKNOWN : MARK_LIKELY_POINT;
}
