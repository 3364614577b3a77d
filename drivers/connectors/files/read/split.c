#include "drivers/connectors/files/read/split.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/files/read/magic_number.h"
#include "drivers/connectors/files/read/parser.h"
#include "drivers/connectors/files/read/row_boundary.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

// The most input that is read before the position is reported with weir_mark.
#define MARK_SPACING (64 * KIB)

// A split that is being read. It owns the rows that start in [begin, end).
struct split_pass {
	struct split_reader *reader;
	const struct file_split *split;
	uint64_t begin;
	uint64_t end;
	struct read_buffer buffer;
	struct parse_config config; // with the input's decimal mark
	struct parser parser;
	bool skipped; // a record was skipped since the position was last marked
	struct csv_header streamed_header;
};

// Whether the current row belongs to the previous split, and is only read to find this one's first
// row.
static inline bool is_early(const struct split_pass *pass) {
	return read_buffer_offset(&pass->buffer) < pass->begin;
}

// A place in the input, as messages show it.
struct input_place {
	char text[PATH_MAX + 32];
};

// `lead` goes between the file's name and the number. Without it there is only the name.
static struct input_place
place_at(const struct split_pass *pass, const char *lead, uint64_t number) {
	struct input_place place;
	int size = snprintf(place.text, PATH_MAX, "%s", input_label(pass->split->input));
	if (lead != NULL)
		sprintf(place.text + min_u64(size, PATH_MAX - 1), "%s%" PRIu64, lead, number);
	return place;
}

// Only a file's first split knows its line numbers. For the others this counts the lines from the
// start of the file, which is too slow to do for skipped rows. It moves the buffer.
static struct input_place failure_place(struct split_pass *pass) {
	enum format format = pass->config.format;
	uint64_t lines = pass->parser.lines;
	bool known = format != FORMAT_BYTES;
	if (pass->split->index > 0) {
		struct read_buffer *buffer = &pass->buffer;
		struct weir_error ignored;
		buffer->error = &ignored;
		known = boundary_count_lines(
				buffer, read_buffer_offset(buffer), format == FORMAT_CSV, &lines) ==
			0;
		buffer->error = pass->parser.error;
	}
	return place_at(pass, known ? ":" : NULL, lines + 1);
}

static struct input_place skip_place(const struct split_pass *pass) {
	return pass->split->index == 0
		? place_at(pass, ":", pass->parser.lines + 1)
		: place_at(pass, ", offset ", read_buffer_offset(&pass->buffer));
}

// Returns `result`. If that is a failure, the message gets the file and the current line.
static int split_locate(struct split_pass *pass, int result) {
	return result != -1 ? result
			    : error_prefix(pass->parser.error, "%s", failure_place(pass).text);
}

// Skips the row that the parser has refused, or fails. Returns PARSED_INCOMPLETE if the buffer does
// not hold the row's end yet.
__attribute__((cold)) static enum parsed split_take_bad_row(struct split_pass *pass) {
	struct parser *parser = &pass->parser;
	struct bad_records *bad_records = pass->reader->bad_records;
	struct weir_bytes row = {0};
	if (!parser_blames_row(parser))
		return split_locate(pass, -1);
	const bool skips = pass->reader->skips;
	const bool early = is_early(pass);
	const struct input_place place = skips ? skip_place(pass) : failure_place(pass);
	if (skips && !parser_pass_bad_row(parser, &pass->buffer.text, &row))
		return PARSED_INCOMPLETE;
	if (skips && early)
		return PARSED_NOTHING;
	pass->skipped = true;
	return bad_records_skip(bad_records, pass->split->id, place.text, row) < 0 ? PARSED_ERROR
										   : PARSED_NOTHING;
}

// Skips a row that has outgrown records.max-size without ending, piece by piece, or fails. Returns
// 0, WEIR_CLOSED or -1.
static int split_take_long_row(struct split_pass *pass) {
	struct bad_records *bad_records = pass->reader->bad_records;
	struct text_span *text = &pass->buffer.text;
	refuse_long_row(&pass->config, pass->parser.error);
	enum parsed parsed = split_take_bad_row(pass);
	if (parsed != PARSED_INCOMPLETE)
		return parsed == PARSED_ERROR ? -1 : 0;
	const bool kept = !is_early(pass);
	pass->skipped |= kept;
	int result =
		kept ? bad_records_begin(bad_records, pass->split->id, skip_place(pass).text) : 0;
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
			result = split_locate(pass, read_buffer_fill(&pass->buffer));
	}
	return result == 0 && kept ? bad_records_end(bad_records) : result;
}

static int read_streamed_header(struct split_pass *pass) {
	struct split_reader *reader = pass->reader;
	struct csv_header *header = &pass->streamed_header;
	pass->parser.header = header;
	int result = input_read_header(
		pass->split->input, weir_task_info(reader->task)->stage, pass->parser.config,
		&pass->buffer, header);
	struct buffer schema = {0};
	if (result == 0)
		result = config_encode_schema(
			&pass->config, header->count > 0 ? header : NULL, &schema,
			pass->parser.error);
	if (result == 0 && schema.size > 0)
		result = weir_send_description(reader->batcher.endpoint, buffer_bytes(&schema));
	buffer_free(&schema);
	return result;
}

// Goes to the start of a row that is the split's first, or comes before it.
static int seek_start(struct split_pass *pass) {
	const struct file_split *split = pass->split;
	const struct split_reader *reader = pass->reader;
	const struct parse_config *config = pass->parser.config;
	const struct csv_header *header = pass->parser.header;
	struct read_buffer *buffer = &pass->buffer;
	if (split->resumes) {
		pass->parser.lines = split->position.lines;
		return read_buffer_seek(buffer, split->position.offset);
	}
	if (reader->last_input == split->input && reader->last_index + 1 == split->index)
		return read_buffer_seek(buffer, reader->next_row);
	if (config->format == FORMAT_CSV) {
		pass->parser.lines = header->data_lines;
		return boundary_seek_row(buffer, pass->begin, header, config->record_max);
	}
	if (split->index > 0)
		return boundary_seek_line(buffer, pass->begin, pass->end);
	return config->format == FORMAT_BYTES ? 0 : magic_number_check(buffer);
}

// Parses until the batch is full, the text runs out, or a row starts at `stop` or later.
static enum parsed parse_batch(struct split_pass *pass, uint64_t stop) {
	row_parser *parse = row_parsers[pass->parser.config->format];
	struct batcher *batcher = &pass->reader->batcher;
	struct text_span *text = &pass->buffer.text;
	const uintptr_t last = (uintptr_t)text->at +
		min_u64(stop - read_buffer_offset(&pass->buffer), MARK_SPACING);
	const uint32_t limit = batcher->limit;
	enum parsed parsed = PARSED_NOTHING;
	uint32_t count = 0;
	while ((uintptr_t)text->at < last && count < limit) {
		parsed = parse(&pass->parser, text, &batcher->records[count]);
		if (__builtin_expect(parsed == PARSED_RECORD, true))
			count++;
		else if (
			parsed == PARSED_INCOMPLETE ||
			(parsed == PARSED_ERROR &&
		         (parsed = split_take_bad_row(pass)) != PARSED_NOTHING))
			break;
	}
	batcher->count = count;
	return parsed;
}

static int send_batch(struct split_pass *pass, uint64_t offset) {
	struct split_reader *reader = pass->reader;
	const struct split_position position = {offset, pass->parser.lines};
	bool marks = reader->batcher.count > 0 || pass->skipped || offset == SPLIT_DONE;
	pass->skipped = false;
	int result = batcher_flush(&reader->batcher, &pass->parser.rewritten);
	if (result != 0 || !marks)
		return result;
	return bad_records_mark(
		reader->bad_records, pass->split->id,
		(struct weir_bytes){&position, sizeof(position)});
}

// The 1 is for the CR of a line end whose LF is still to come.
static bool holds_more_than_a_row(const struct split_pass *pass) {
	return span_size(pass->buffer.text) > (size_t)pass->config.record_max + 1;
}

// Text whose lines end in CR alone would pass for one line, and so give a wrong total.
static bool has_only_cr(const struct split_pass *pass) {
	const struct text_span text = pass->buffer.text;
	enum format format = pass->config.format;
	return (format == FORMAT_LINES || (format == FORMAT_JSONL && pass->reader->skips)) &&
		pass->split->index == 0 && pass->parser.lines == 0 &&
		(text.final || holds_more_than_a_row(pass)) && span_size(text) > 1 &&
		memchr(text.at, '\n', span_size(text)) == NULL &&
		memchr(text.at, '\r', span_size(text) - 1) != NULL;
}

static int read_rows(struct split_pass *pass) {
	struct read_buffer *buffer = &pass->buffer;
	while (read_buffer_offset(buffer) < pass->end) {
		if (has_only_cr(pass)) {
			weir_fail(
				buffer->error,
				"the lines end in CR alone; save the text with LF or CRLF");
			return split_locate(pass, -1);
		}
		bool early = is_early(pass);
		enum parsed parsed = parse_batch(pass, early ? pass->begin : pass->end);
		if (parsed == PARSED_ERROR)
			return -1;
		if (early)
			pass->reader->batcher.count = 0;
		int result = send_batch(pass, read_buffer_offset(buffer));
		if (result != 0)
			return result;
		if (parsed != PARSED_INCOMPLETE)
			continue;
		if (buffer->text.final)
			break;
		result = holds_more_than_a_row(pass) ? split_take_long_row(pass)
						     : split_locate(pass, read_buffer_fill(buffer));
		if (result != 0)
			return result;
	}
	return 0;
}

// What `inspect` does for files is done here for a pipe, with the text that has come so far.
static int choose_streamed_mark(struct split_pass *pass) {
	struct mark_sample sample = {0};
	if (!mark_needs_sample(&pass->reader->catalog->config))
		return 0;
	if (mark_sample_take(
		    &sample, &pass->config, pass->parser.header, pass->buffer.text,
		    pass->parser.error) < 0)
		return -1;
	pass->config.mark = mark_from_sample(&sample, &sample, true);
	return 0;
}

static int read_opened(struct split_pass *pass) {
	struct parser *parser = &pass->parser;
	const bool streamed = pass->split->input->file.streamed;
	int result = 0;
	if (parser->config->format == FORMAT_CSV) {
		if (streamed)
			result = read_streamed_header(pass);
		if (result != 0 || parser->header->count == 0)
			return result;
		parser->row.last = parser->header->count;
		parser->row.fields = calloc(parser->row.last + 1, sizeof(*parser->row.fields));
		if (parser->row.fields == NULL)
			return error_no_memory(parser->error);
	}
	result = split_locate(pass, seek_start(pass));
	if (result == 0 && streamed)
		result = choose_streamed_mark(pass);
	if (result == 0)
		result = read_rows(pass);
	if (result == 0 && streamed)
		result = parser_check_members(parser, weir_task_info(pass->reader->task)->stage);
	return result;
}

int split_read(struct split_reader *reader, const struct file_split *split) {
	const struct catalog *catalog = reader->catalog;
	const struct catalog_input *input = split->input;
	struct weir_error *error = weir_task_error(reader->task);
	bool last = split->index + 1 == input->split_count;
	struct split_pass pass = {
		.reader = reader,
		.split = split,
		.begin = split->index * catalog->split_size,
		.end = last ? UINT64_MAX : (split->index + 1) * catalog->split_size,
		.config = catalog->config,
		.parser = {&pass.config, &input->header, .error = error},
	};
	pass.config.mark = input->mark;
	int result =
		read_buffer_open(&pass.buffer, &input->file, reader->batcher.endpoint, error) < 0
		? error_prefix(error, "%s", input_label(input))
		: read_opened(&pass);
	// The next CSV split can start where this one stopped. With other formats, an empty split
	// may have stopped inside a line.
	reader->last_input = catalog->config.format == FORMAT_CSV ? input : NULL;
	reader->last_index = split->index;
	reader->next_row = read_buffer_offset(&pass.buffer);
	if (result == 0)
		result = send_batch(&pass, SPLIT_DONE);
	read_buffer_close(&pass.buffer);
	csv_header_free(&pass.streamed_header);
	buffer_free(&pass.parser.rewritten);
	free(pass.parser.row.fields);
	return result;
}
