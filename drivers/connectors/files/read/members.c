// Looks through JSON inputs for the members that the stage names.
#include "drivers/connectors/files/read/catalog.h"
#include "drivers/connectors/files/read/parser.h"
#include "drivers/connectors/files/read/signature.h"

static bool lacks_members(const struct parser *parser) {
	return (parser->request->key != NULL && !parser->met_key) ||
		(parser->request->value != NULL && !parser->met_value);
}

// Returns false at what will fail the job, which the task that gets there reports.
static bool seek_members(struct parser *parser, const struct input *input, bool skips) {
	struct window window;
	struct span *text = &window.text;
	bool readable = window_open(&window, &input->origin, NULL, parser->error) == 0 &&
		signature_check(&window) == 0;
	while (readable && lacks_members(parser) && !(text->final && text->at == text->end)) {
		parser->rewritten.size = 0;
		enum parsed parsed = parse_jsonl(parser, text, &(struct weir_record){0});
		if (parsed == PARSED_ERROR) {
			readable = skips && parser_pass_bad_row(parser, text, NULL);
		} else if (parsed == PARSED_INCOMPLETE) {
			if (span_size(*text) > (size_t)parser->request->record_max + 1) {
				readable = skips;
				text->at = text->end;
			}
			readable = readable && window_fill(&window) == 0;
		}
	}
	window_close(&window);
	return readable;
}

int catalog_check_members(
	const struct catalog *catalog, const struct weir_stage *stage, struct weir_error *error) {
	struct request request = catalog->request;
	request.value_use = VALUE_UNUSED;
	struct weir_error ignored;
	struct parser parser = {&request, .error = &ignored};
	bool readable = request.format == FORMAT_JSONL;
	for (size_t i = 0; i < catalog->listing.count && readable && lacks_members(&parser); i++)
		readable = !catalog->inputs[i].origin.streamed &&
			seek_members(&parser, &catalog->inputs[i], bad_records_are_skipped(stage));
	buffer_free(&parser.rewritten);
	parser.error = error;
	return readable ? parser_check_members(&parser, stage) : 0;
}
