#include "tests/fuzz/text.h"

#include "dataplane/base/units.h"

#include <stdio.h>
#include <stdlib.h>

void fuzz_abort(const char *condition) {
	fprintf(stderr, "this does not hold: %s\n", condition);
	abort();
}

struct text_span fuzz_copy(struct weir_bytes text, bool final) {
	uint8_t *copy = malloc(text.size + SPAN_PADDING);
	fuzz_require(copy != NULL);
	memset(mempcpy(copy, text.data, text.size), '\n', SPAN_PADDING);
	return (struct text_span){copy, copy + text.size, final};
}

static void log_bytes(struct buffer *log, char kind, const void *data, size_t size) {
	buffer_append(log, &kind, 1);
	buffer_append(log, &size, sizeof(size));
	buffer_append(log, data, size);
}

// Takes one row from the start of `view`, and returns how many bytes, or 0 if it needs more.
static size_t take_row(
	struct parser *parser, struct weir_bytes view, bool final, fuzz_oracle *oracle,
	struct buffer *log) {
	const struct text_span copy = fuzz_copy(view, final);
	struct text_span text = copy;
	struct weir_record record;
	struct weir_bytes bad;
	enum parsed parsed = row_parsers[parser->config->format](parser, &text, &record);
	if (parsed == PARSED_ERROR) {
		fuzz_require(text.at == copy.at && memcmp(copy.at, view.data, view.size) == 0);
		fuzz_require(parser->rewritten.size == 0 && parser->error->text[0] != '\0');
	}
	bool too_long = parsed == PARSED_INCOMPLETE && view.size > parser->config->record_max + 1;
	if ((parsed == PARSED_ERROR || too_long) && parser_pass_bad_row(parser, &text, &bad)) {
		log_bytes(log, 'b', bad.data, bad.size);
		if (oracle != NULL)
			oracle(parser, bad, NULL);
	} else if (parsed == PARSED_RECORD) {
		if (record.value == NULL) {
			fuzz_require(record.value_size == parser->rewritten.size);
			record.value = parser->rewritten.data;
		}
		fuzz_require(
			record.key_size + record.value_size <= (text.at - copy.at) * 7 / 2 + 4);
		log_bytes(log, 'k', record.key, record.key_size);
		log_bytes(log, 'v', record.value, record.value_size);
		if (oracle != NULL)
			oracle(parser, (struct weir_bytes){view.data, text.at - copy.at}, &record);
	}
	parser->rewritten.size = 0;
	size_t taken = text.at - copy.at;
	free(copy.at);
	return taken;
}

static struct buffer read_all(
	const struct parse_config *config, const struct csv_header *header, struct weir_bytes text,
	size_t step, fuzz_oracle *oracle, bool *any) {
	struct buffer log = {0};
	struct weir_error error = {0};
	struct parser parser = {config, header, .error = &error};
	parser.row.last = header->count;
	parser.row.fields = calloc(header->count + 1, sizeof(*parser.row.fields));
	for (size_t shown = step; text.size > 0;) {
		size_t before = log.size;
		size_t taken = take_row(
			&parser, (struct weir_bytes){text.data, min_u64(shown, text.size)},
			shown > text.size, oracle, &log);
		fuzz_require(taken > 0 || shown <= text.size);
		*any |= log.size > before && log.data[before] == 'k';
		bytes_take(&text, taken);
		shown = taken > 0 ? step : shown + step;
	}
	free(parser.row.fields);
	buffer_free(&parser.rewritten);
	return log;
}

bool fuzz_rows(
	const struct parse_config *config, const struct csv_header *header, struct weir_bytes text,
	size_t step, fuzz_oracle *oracle) {
	bool any = false;
	struct buffer whole = read_all(config, header, text, text.size + 1, oracle, &any);
	struct buffer pieces = read_all(config, header, text, step, NULL, &any);
	fuzz_require(bytes_equal(buffer_bytes(&whole), buffer_bytes(&pieces)));
	buffer_free(&whole);
	buffer_free(&pieces);
	return any;
}
