// Looks through JSON inputs for the members that the stage names.
#include "drivers/connectors/files/read/catalog.h"
#include "drivers/connectors/files/read/magic_number.h"
#include "drivers/connectors/files/read/parser.h"

static bool lacks_members(const struct parser *parser) {
	return (parser->config->key != NULL && !parser->met_key) ||
		(parser->config->value != NULL && !parser->met_value);
}

// Returns false at input that will fail the job. The task that reads it reports the error.
static bool seek_members(struct parser *parser, const struct catalog_input *input, bool skips) {
	struct read_buffer buffer;
	struct text_span *text = &buffer.text;
	bool readable = read_buffer_open(&buffer, &input->file, NULL, parser->error) == 0 &&
		magic_number_check(&buffer) == 0;
	while (readable && lacks_members(parser) && !(text->final && text->at == text->end)) {
		parser->rewritten.size = 0;
		enum parsed parsed = parse_jsonl(parser, text, &(struct weir_record){0});
		if (parsed == PARSED_ERROR) {
			readable = skips && parser_pass_bad_row(parser, text, NULL);
		} else if (parsed == PARSED_INCOMPLETE) {
			if (span_size(*text) > (size_t)parser->config->record_max + 1) {
				readable = skips;
				text->at = text->end;
			}
			readable = readable && read_buffer_fill(&buffer) == 0;
		}
	}
	read_buffer_close(&buffer);
	return readable;
}

int catalog_check_members(
	const struct catalog *catalog, const struct weir_stage *stage, struct weir_error *error) {
	struct parse_config config = catalog->config;
	config.value_use = VALUE_UNUSED;
	struct weir_error ignored;
	struct parser parser = {&config, .error = &ignored};
	bool readable = config.format == FORMAT_JSONL;
	for (size_t i = 0; i < catalog->listing.count && readable && lacks_members(&parser); i++)
		readable = !catalog->inputs[i].file.streamed &&
			seek_members(&parser, &catalog->inputs[i], bad_records_are_skipped(stage));
	buffer_free(&parser.rewritten);
	parser.error = error;
	return readable ? parser_check_members(&parser, stage) : 0;
}
