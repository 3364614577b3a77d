// A CSV file, after a byte of choices. A whole row must read back as the fields that it came from,
// and a summed value must be one that `sum` takes.
#include "dataplane/format/decimal.h"
#include "drivers/connectors/files/read/decimal_sample.h"
#include "tests/fuzz/pair.h"
#include "tests/fuzz/text.h"

#include <stdlib.h>

enum { SUMS = 1, KEYED = 2, SHORT_ROWS = 4, NO_QUOTES = 8, STEP_SHIFT = 4 };

static void check_whole_row(
	const struct parser *parser, struct weir_bytes row, const struct weir_record *record) {
	const struct csv_header *header = parser->header;
	const struct text_span input = fuzz_copy(row, true);
	const struct text_span output =
		fuzz_copy((struct weir_bytes){record->value, record->value_size}, true);
	const struct csv_dialect plain = {','};
	struct csv_row was = {calloc(header->count + 1, sizeof(*was.fields)), header->count};
	struct csv_row is = {calloc(header->count + 1, sizeof(*is.fields)), header->count};
	fuzz_require(
		csv_read_row(&input, header->dialect, parser->config->record_max, &was) == CSV_ROW);
	fuzz_require(csv_scan(&output, plain, &is) == CSV_ROW && is.size == record->value_size);
	fuzz_require(is.count == header->count && !csv_is_blank(output.at, plain, &is));
	for (uint32_t i = 0; i < is.count; i++) {
		csv_unescape(&was.fields[i]);
		csv_unescape(&is.fields[i]);
		fuzz_require(bytes_equal(csv_text(&was.fields[i]), csv_text(&is.fields[i])));
		fuzz_require(is.fields[i].size > 0 || is.fields[i].quoted == was.fields[i].quoted);
	}
	if (header->key != NO_COLUMN)
		fuzz_require(bytes_equal(
			csv_text(&is.fields[header->key]),
			(struct weir_bytes){record->key, record->key_size}));
	free(was.fields);
	free(is.fields);
	free(input.at);
	free(output.at);
}

static void
check_row(const struct parser *parser, struct weir_bytes row, const struct weir_record *record) {
	if (record == NULL)
		return;
	if (parser->config->value_use == VALUE_ROW) {
		check_whole_row(parser, row, record);
		return;
	}
	struct weir_bytes text = {record->value, record->value_size};
	struct decimal number = {0};
	int64_t units = 0;
	uint32_t scale = 0;
	fuzz_require(text.size == 0 || decimal_parse(text, &number) == DECIMAL_OK);
	if (decimal_parse_short(text, &units, &scale))
		fuzz_require(units == number.units && scale == number.scale);
}

bool fuzz_csv(struct weir_bytes input) {
	uint8_t choices = 0;
	if (!bytes_read(&input, &choices, 1))
		return false;
	struct parse_config config = {
		FORMAT_CSV,
		choices & KEYED ? "k" : NULL,
		choices & SUMS ? "v" : NULL,
		.value_use = choices & SUMS ? VALUE_NUMBER : VALUE_ROW,
		.quoting = choices & NO_QUOTES ? QUOTES_NEVER : QUOTES_BY_ROW,
		.record_max = choices & SHORT_ROWS ? 24 : 4096,
	};
	struct weir_error error;
	const struct text_span text = fuzz_copy(input, true);
	struct read_buffer buffer = {text, input.size, .error = &error};
	struct csv_header header;
	bool accepted = csv_header_read(&header, &buffer, &config, &(const char *){NULL}) == 0 &&
		header.count > 0;
	if (accepted && mark_needs_sample(&config)) {
		struct mark_sample sample = {0};
		mark_sample_take(&sample, &config, &header, buffer.text, &error);
		config.mark = mark_from_sample(&sample, &sample, true);
	}
	if (accepted) {
		bytes_take(&input, header.data_offset);
		fuzz_require(memcmp(buffer.text.at, input.data, input.size) == 0);
		accepted =
			fuzz_rows(&config, &header, input, 1 + (choices >> STEP_SHIFT), check_row);
	}
	csv_header_free(&header);
	free(text.at);
	return accepted;
}
