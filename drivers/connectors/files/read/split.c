#include "drivers/connectors/files/read/split.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/files/read/boundary.h"
#include "drivers/connectors/files/read/parser.h"

#include <inttypes.h>
#include <stdlib.h>

// Of input, between two marks.
#define MARK_SPACING (64 * KIB)

// One split being read. It has the rows that start in [begin, end).
struct reading {
	struct split_reader *reader;
	const struct split *split;
	uint64_t begin;
	uint64_t end;
	struct window window;
	struct parser parser;
	struct csv_header streamed_header;
};

int split_describe(struct split_reader *reader, const struct csv_header *header) {
	return request_describe(
		&reader->catalog->request, header, reader->outbox.endpoint,
		weir_task_error(reader->task));
}

// Passes a result on, naming the file and the current line if it is a failure.
static int locate(struct reading *reading, int result) {
	if (result != -1)
		return result;
	const struct input *input = reading->split->input;
	struct weir_error *error = reading->parser.error;
	enum format format = reading->parser.request->format;
	uint64_t lines = reading->parser.lines;
	bool known = format != FORMAT_BYTES;
	// A split does not know how many lines precede it, and only an error is worth counting
	// them.
	if (input->split_count > 1) {
		struct window *window = &reading->window;
		struct weir_error ignored;
		window->error = &ignored;
		known = boundary_count_lines(
				window, window_offset(window), format == FORMAT_CSV, &lines) == 0;
		window->error = error;
	}
	return known ? error_prefix(error, "%s:%" PRIu64, input_label(input), lines + 1)
		     : error_prefix(error, "%s", input_label(input));
}

static int read_streamed_header(struct reading *reading) {
	struct split_reader *reader = reading->reader;
	struct csv_header *header = &reading->streamed_header;
	reading->parser.header = header;
	int result = input_read_header(
		reading->split->input, weir_task_info(reader->task)->stage, reading->parser.request,
		&reading->window, header);
	return result == 0 ? split_describe(reader, header->count > 0 ? header : NULL) : result;
}

// Goes to the start of a row that is the split's first, or comes before it.
static int seek_start(struct reading *reading) {
	const struct split *split = reading->split;
	const struct split_reader *reader = reading->reader;
	const struct request *request = reading->parser.request;
	const struct csv_header *header = reading->parser.header;
	struct window *window = &reading->window;
	if (split->resumes) {
		reading->parser.lines = split->position.lines;
		return window_seek(window, split->position.offset);
	}
	if (reader->last_input == split->input && reader->last_index + 1 == split->index)
		return window_seek(window, reader->next_row);
	if (request->format == FORMAT_CSV) {
		reading->parser.lines = header->data_lines;
		return boundary_seek_row(window, reading->begin, header, request->record_max);
	}
	if (split->index > 0)
		return boundary_seek_line(window, reading->begin, reading->end);
	return request->format == FORMAT_BYTES ? 0 : window_skip_mark(window);
}

// Parses until the outbox is full, the text runs out, or a row starts at `stop` or later.
static enum parsed parse_batch(struct reading *reading, uint64_t stop) {
	row_parser *parse = row_parsers[reading->parser.request->format];
	struct outbox *outbox = &reading->reader->outbox;
	struct span *text = &reading->window.text;
	const uint8_t *first = text->at;
	const uint64_t size = min_u64(stop - window_offset(&reading->window), MARK_SPACING);
	enum parsed parsed = PARSED_NOTHING;
	uint32_t count = 0;
	while ((uint64_t)(text->at - first) < size && count < outbox->limit &&
	       parsed > PARSED_INCOMPLETE) {
		parsed = parse(&reading->parser, text, &outbox->records[count]);
		count += parsed == PARSED_RECORD;
	}
	outbox->count = count;
	return parsed;
}

static int send_batch(struct reading *reading, uint64_t offset) {
	return outbox_send(
		&reading->reader->outbox, &reading->parser.rewritten, reading->split->id,
		(struct position){offset, reading->parser.lines});
}

// Text whose lines end in CR alone would pass for one line, and so give a wrong total.
static bool has_only_cr(const struct reading *reading) {
	const struct span text = reading->window.text;
	return reading->parser.request->format == FORMAT_LINES && reading->split->index == 0 &&
		reading->parser.lines == 0 && text.final && span_size(text) > 1 &&
		memchr(text.at, '\n', span_size(text)) == NULL &&
		memchr(text.at, '\r', span_size(text) - 1) != NULL;
}

static int read_rows(struct reading *reading) {
	const struct request *request = reading->parser.request;
	struct window *window = &reading->window;
	while (window_offset(window) < reading->end) {
		if (has_only_cr(reading))
			return locate(
				reading,
				weir_fail(
					window->error,
					"the lines end in CR alone; save the text with LF or "
					"CRLF"));
		bool early = window_offset(window) < reading->begin;
		enum parsed parsed = parse_batch(reading, early ? reading->begin : reading->end);
		if (parsed == PARSED_ERROR)
			return locate(reading, -1);
		if (early)
			reading->reader->outbox.count = 0;
		int result = send_batch(reading, window_offset(window));
		if (result != 0)
			return result;
		if (parsed != PARSED_INCOMPLETE)
			continue;
		if (window->text.final)
			break;
		// The 1 is for the CR of a line end whose LF is still to come.
		result = span_size(window->text) > (size_t)request->record_max + 1
			? refuse_long_row(request, window->error)
			: window_fill(window);
		if (result != 0)
			return locate(reading, result);
	}
	return 0;
}

static int read_opened(struct reading *reading) {
	struct parser *parser = &reading->parser;
	int result = 0;
	if (parser->request->format == FORMAT_CSV) {
		if (reading->split->input->origin.streamed)
			result = read_streamed_header(reading);
		if (result != 0 || parser->header->count == 0)
			return result;
		parser->row.last = parser->header->count;
		parser->row.fields = calloc(parser->row.last + 1, sizeof(*parser->row.fields));
		if (parser->row.fields == NULL)
			return error_no_memory(parser->error);
	}
	result = locate(reading, seek_start(reading));
	return result == 0 ? read_rows(reading) : result;
}

int split_read(struct split_reader *reader, const struct split *split) {
	const struct catalog *catalog = reader->catalog;
	const struct input *input = split->input;
	struct weir_error *error = weir_task_error(reader->task);
	bool last = split->index + 1 == input->split_count;
	struct reading reading = {
		.reader = reader,
		.split = split,
		.begin = split->index * catalog->split_size,
		.end = last ? UINT64_MAX : (split->index + 1) * catalog->split_size,
		.parser = {&catalog->request, &input->header, .error = error},
	};
	int result =
		window_open(&reading.window, &input->origin, reader->outbox.endpoint, error) < 0
		? error_prefix(error, "%s", input_label(input))
		: read_opened(&reading);
	// An empty split of lines may have stopped inside a line, so it vouches for no next row.
	reader->last_input = catalog->request.format == FORMAT_CSV ? input : NULL;
	reader->last_index = split->index;
	reader->next_row = window_offset(&reading.window);
	if (result == 0)
		result = send_batch(&reading, SPLIT_DONE);
	window_close(&reading.window);
	csv_header_free(&reading.streamed_header);
	buffer_free(&reading.parser.rewritten);
	free(reading.parser.row.fields);
	return result;
}
