#include "dataplane/base/error.h"
#include "drivers/connectors/files/read/boundary.h"
#include "drivers/connectors/files/read/split_pass.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

// A place in the input, for people.
struct input_place {
	char text[PATH_MAX + 32];
};

static void name_line(const struct split_pass *pass, uint64_t lines, struct input_place *place) {
	snprintf(
		place->text, sizeof(place->text), "%s:%" PRIu64, input_label(pass->split->input),
		lines + 1);
}

// A later split does not know how many lines precede it, and only a failure is worth counting them.
// This moves the window.
static void name_failure(struct split_pass *pass, struct input_place *place) {
	const struct input *input = pass->split->input;
	enum format format = pass->request.format;
	uint64_t lines = pass->parser.lines;
	bool known = format != FORMAT_BYTES;
	if (pass->split->index > 0) {
		struct window *window = &pass->window;
		struct weir_error ignored;
		window->error = &ignored;
		known = boundary_count_lines(
				window, window_offset(window), format == FORMAT_CSV, &lines) == 0;
		window->error = pass->parser.error;
	}
	if (known)
		name_line(pass, lines, place);
	else
		snprintf(place->text, sizeof(place->text), "%s", input_label(input));
}

static void name_skipped(const struct split_pass *pass, struct input_place *place) {
	if (pass->split->index == 0)
		name_line(pass, pass->parser.lines, place);
	else
		snprintf(
			place->text, sizeof(place->text), "%s, offset %" PRIu64,
			input_label(pass->split->input), window_offset(&pass->window));
}

int split_locate(struct split_pass *pass, int result) {
	if (result != -1)
		return result;
	struct input_place place;
	name_failure(pass, &place);
	return error_prefix(pass->parser.error, "%s", place.text);
}

enum parsed split_take_bad_row(struct split_pass *pass) {
	struct parser *parser = &pass->parser;
	struct bad_records *bad_records = pass->reader->bad_records;
	struct weir_bytes row = {0};
	struct input_place place;
	if (!parser_blames_row(parser))
		return split_locate(pass, -1);
	if (pass->reader->skips) {
		bool early = is_early(pass);
		name_skipped(pass, &place);
		if (!parser_pass_bad_row(parser, &pass->window.text, &row))
			return PARSED_INCOMPLETE;
		if (early)
			return PARSED_NOTHING;
	} else {
		name_failure(pass, &place);
	}
	pass->skipped = true;
	return bad_records_skip(bad_records, pass->split->id, place.text, row) < 0 ? PARSED_ERROR
										   : PARSED_NOTHING;
}

int split_take_long_row(struct split_pass *pass) {
	struct bad_records *bad_records = pass->reader->bad_records;
	struct span *text = &pass->window.text;
	refuse_long_row(&pass->request, pass->parser.error);
	enum parsed parsed = split_take_bad_row(pass);
	if (parsed != PARSED_INCOMPLETE)
		return parsed == PARSED_ERROR ? -1 : 0;
	const bool kept = !is_early(pass);
	struct input_place place;
	name_skipped(pass, &place);
	pass->skipped |= kept;
	int result = kept ? bad_records_begin(bad_records, pass->split->id, place.text) : 0;
	for (bool ended = false; result == 0 && !ended;) {
		struct weir_bytes piece;
		ended = parser_pass_bad_row(&pass->parser, text, &piece);
		if (!ended) {
			// The last byte stays, as it may be the CR of the line's end.
			piece = (struct weir_bytes){text->at, span_size(*text) - 1};
			text->at += piece.size;
		}
		result = kept ? bad_records_continue(bad_records, piece) : 0;
		if (result == 0 && !ended)
			result = split_locate(pass, window_fill(&pass->window));
	}
	return result == 0 && kept ? bad_records_end(bad_records) : result;
}
