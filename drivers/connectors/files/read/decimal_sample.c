#include "drivers/connectors/files/read/decimal_sample.h"

#include "dataplane/base/error.h"
#include "drivers/connectors/files/read/parser.h"

#include <stdlib.h>

enum {
	ENOUGH_PROOFS = 100,
	ROWS_WITH_OTHER_COLUMNS = 1000,
	GROUP_DIGITS = 3,
};

bool mark_needs_sample(const struct parse_config *config) {
	return config->value_use == VALUE_NUMBER && config->mark == MARK_AUTO &&
		(config->format == FORMAT_CSV || config->format == FORMAT_LINES);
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

static void note_value(struct mark_sample *sample, struct weir_bytes text) {
	size_t digits = leading_digits(&text);
	if (digits == text.size) {
		sample->hundreds |= digits == GROUP_DIGITS;
		sample->ungrouped |= digits > GROUP_DIGITS;
		return;
	}
	enum decimal_mark mark = number_mark(text);
	if (sample->first == MARK_AUTO && mark != MARK_UNKNOWN)
		sample->first = mark;
	sample->points += mark == MARK_POINT;
	sample->commas += mark == MARK_COMMA;
}

static void note_other(struct mark_sample *sample, struct weir_bytes text) {
	size_t digits = leading_digits(&text);
	enum decimal_mark mark =
		digits > 0 && digits < text.size ? number_mark(text) : MARK_UNKNOWN;
	sample->point_beside |= mark == MARK_POINT;
	sample->comma_beside |= mark == MARK_COMMA;
}

static bool wants_more(const struct mark_sample *sample) {
	return sample->points + sample->commas < ENOUGH_PROOFS;
}

static int gather_csv(
	struct mark_sample *sample, const struct parse_config *config,
	const struct csv_header *header, struct text_span text, struct weir_error *error) {
	struct csv_row row = {calloc(header->count + 1, sizeof(*row.fields)), header->count};
	if (row.fields == NULL)
		return error_no_memory(error);
	for (uint32_t rows = 0; wants_more(sample); rows++) {
		if (csv_read_row(&text, header->dialect, config->record_max, &row) != CSV_ROW) {
			if (!csv_pass_line(&text))
				break;
			continue;
		}
		if (csv_fit_row(text.at, header, &row)) {
			note_value(sample, csv_text(&row.fields[header->value]));
			for (uint32_t i = 0; rows < ROWS_WITH_OTHER_COLUMNS && i < row.count; i++)
				note_other(sample, csv_text(&row.fields[i]));
		}
		text.at += row.span;
	}
	free(row.fields);
	return 0;
}

static void
gather_lines(struct mark_sample *sample, const struct parse_config *config, struct text_span text) {
	struct parse_config as_text = *config;
	as_text.value_use = VALUE_TEXT;
	struct weir_error ignored;
	struct parser parser = {&as_text, .error = &ignored};
	for (enum parsed parsed = PARSED_NOTHING;
	     parsed != PARSED_INCOMPLETE && wants_more(sample);) {
		struct weir_record record;
		parsed = parse_lines(&parser, &text, &record);
		if (parsed == PARSED_RECORD)
			note_value(sample, (struct weir_bytes){record.value, record.value_size});
		else if (parsed == PARSED_ERROR && !parser_pass_bad_row(&parser, &text, NULL))
			break;
	}
}

int mark_sample_take(
	struct mark_sample *sample, const struct parse_config *config,
	const struct csv_header *header, struct text_span text, struct weir_error *error) {
	bool csv = config->format == FORMAT_CSV;
	if (csv && header->count == 0)
		return 0;
	uint8_t delimiter = csv ? header->dialect.delimiter : config->delimiter;
	sample->semicolons = delimiter == ';';
	sample->other_delimiter = !suggests_point(delimiter);
	if (csv)
		return gather_csv(sample, config, header, text, error);
	gather_lines(sample, config, text);
	return 0;
}

// The majority decides, since a stray value with the other mark is just a bad record.
static enum decimal_mark proven_mark(const struct mark_sample *file) {
	if (file->points == file->commas)
		return MARK_UNKNOWN;
	return file->points > file->commas ? MARK_POINT : MARK_COMMA;
}

void mark_sample_merge(struct mark_sample *all, const struct mark_sample *file) {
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
mark_from_sample(const struct mark_sample *file, const struct mark_sample *all, bool complete) {
	if (all->points > 0 && all->commas > 0)
		return proven_mark(file);
	if (all->points + all->commas > 0)
		return proven_mark(all);
	if (!complete || all->semicolons || all->comma_beside)
		return MARK_UNKNOWN;
	if (all->point_beside || all->ungrouped)
		return MARK_LIKELY_POINT;
	// A column with both 850 and 1.234 may well hold whole numbers with thousands separators.
	return all->other_delimiter || all->hundreds ? MARK_UNKNOWN : MARK_LIKELY_POINT;
}
