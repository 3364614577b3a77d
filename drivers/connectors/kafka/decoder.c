#include "drivers/connectors/kafka/decoder.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "dataplane/graph/stage.h"
#include "dataplane/record/trailer.h"

#include <stdlib.h>

#define MARK_SPACING (64 * KIB)
#define ROWS_WITHOUT_MEMBER_MAX 1000

// Copies the text to the end of the buffer, and pads it as the parsers need without counting that.
static struct span place(struct buffer *buffer, struct weir_bytes text) {
	uint8_t *at = buffer_extend(buffer, text.size + SPAN_PADDING);
	if (at == NULL)
		return (struct span){0};
	if (text.size > 0)
		memcpy(at, text.data, text.size);
	memset(at + text.size, '\n', SPAN_PADDING);
	buffer->size -= SPAN_PADDING;
	return (struct span){at, at + text.size, true};
}

int layout_prepare(struct layout *layout, struct weir_stage *stage, struct weir_error *error) {
	struct request *request = &layout->request;
	request_start(request, stage);
	stage->flags.adds_trailers = request->format == FORMAT_BYTES;
	if (request->format == FORMAT_BYTES && (request->key != NULL || request->value != NULL))
		return weir_reject_option(
			stage, "format", error,
			"format 'bytes' carries each message's own key and value, and takes no "
			"'key' or 'value'");
	if ((request->format == FORMAT_CSV) != weir_option_given(stage, "columns"))
		return weir_reject_option(
			stage, "format", error,
			"messages have no header, so format 'csv' and 'columns' go together, as in "
			"columns: \"id,shop,amount\"");
	return request_read_delimiter(request, stage, error);
}

static int
read_columns(struct layout *layout, const struct weir_stage *stage, struct weir_error *error) {
	struct buffer text = {0};
	struct weir_error cause;
	struct window window = {
		place(&text, text_of(weir_option_text(stage, "columns"))), .error = &cause};
	window.end_offset = text.size;
	const char *option = "columns";
	int result = text.failed
		? error_no_memory(&cause)
		: csv_header_read(&layout->header, &window, &layout->request, &option);
	if (result == 0 && layout->header.count == 0)
		result = weir_reject(&cause, "there are none");
	buffer_free(&text);
	return result < 0 ? weir_reject_option(stage, option, error, "'columns': %s", cause.text)
			  : 0;
}

int layout_inspect(struct layout *layout, struct weir_stage *stage, struct weir_error *error) {
	struct request *request = &layout->request;
	if (request_choose_value_use(request, stage, error) < 0)
		return -1;
	int result = request->format == FORMAT_CSV ? read_columns(layout, stage, error)
						   : request_number_fields(request, stage, error);
	if (result < 0 || request->format == FORMAT_BYTES)
		return result;
	return request_encode_description(request, &layout->header, &stage->expected_output, error);
}

// A restored task starts with the description that it had, which may have promised trailers.
static int describe(struct decoder *decoder, struct weir_endpoint *endpoint) {
	const struct parser *parser = &decoder->parser;
	if (parser->request->format != FORMAT_BYTES)
		return request_describe(parser->request, parser->header, endpoint, parser->error);
	return weir_send_description(
		endpoint,
		decoder->adds_trailers ? TRAILERS_DESCRIPTION : (struct weir_bytes){"", 0});
}

int decoder_start(
	struct decoder *decoder, struct layout *layout, struct weir_endpoint *endpoint,
	struct bad_records *bad) {
	decoder->task = weir_endpoint_task(endpoint);
	const struct weir_stage *stage = weir_task_info(decoder->task)->stage;
	decoder->bad = bad;
	decoder->members = &layout->members;
	decoder->adds_trailers = stage->flags.adds_trailers && stage->flags.feeds_trailer_reader;
	decoder->keys_by_partition = decoder->adds_trailers && !stage->flags.feeds_plain_reader;
	decoder->guards_tombstones = !stage->flags.adds_trailers &&
		stage->flags.feeds_trailer_reader && !weir_option_integer(stage, "values-only");
	decoder->guards_keys = decoder->guards_tombstones && layout->request.key == NULL;
	struct parser *parser = &decoder->parser;
	*parser = (struct parser){
		&layout->request, &layout->header, .error = weir_task_error(decoder->task)};
	parser->row.last = layout->header.count;
	parser->row.fields = calloc(parser->row.last + 1, sizeof(*parser->row.fields));
	if (parser->row.fields == NULL || buffer_extend(&decoder->text, MARK_SPACING) == NULL)
		return error_no_memory(parser->error);
	decoder->text.size = 0;
	outbox_start(
		&decoder->outbox, endpoint,
		weir_option_number(stage, "rate") / weir_stage_info(stage)->parallelism);
	return describe(decoder, endpoint);
}

bool decoder_has_room(const struct decoder *decoder, const rd_kafka_message_t *message) {
	size_t size = message->key_len + message->len + SPAN_PADDING;
	if (decoder->adds_trailers && message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
		size += sizeof(message->partition) + message_trailer_size(message);
	return decoder->outbox.count < decoder->outbox.limit &&
		decoder->text.size + size <= MARK_SPACING;
}

static struct message_origin origin_of(const rd_kafka_message_t *message) {
	return message_origin(message->rkt, message->partition, message->offset);
}

static int skip(struct decoder *decoder, const rd_kafka_message_t *message, struct weir_bytes bad) {
	return bad_records_skip(decoder->bad, message->partition, origin_of(message).text, bad);
}

static int add_whole(struct decoder *decoder, const rd_kafka_message_t *message) {
	struct parser *parser = &decoder->parser;
	struct buffer *text = &decoder->text;
	const struct weir_bytes value = {message->payload, message->len};
	struct weir_bytes key = {message->key, message->key_len};
	if (key.data == NULL && decoder->keys_by_partition)
		key = (struct weir_bytes){&message->partition, sizeof(message->partition)};
	size_t start = text->size;
	buffer_append(text, key.data, key.size);
	buffer_append(text, value.data, value.size);
	bool sound = !decoder->adds_trailers || message_append_trailer(text, message);
	size_t size = text->size - start;
	if (text->failed)
		return error_no_memory(parser->error);
	if (sound && size <= parser->request->record_max) {
		const uint8_t *at = text->data + start;
		decoder->outbox.records[decoder->outbox.count++] =
			(struct weir_record){at, at + key.size, key.size, size - key.size};
		return 0;
	}
	if (sound)
		weir_fail(
			parser->error, "the message is longer than records.max-size (%u bytes)",
			parser->request->record_max);
	else
		weir_fail(parser->error, "the message's headers are malformed");
	return skip(decoder, message, value);
}

static int refuse_to_drop(struct decoder *decoder, const rd_kafka_message_t *message) {
	const struct weir_stage *stage = weir_task_info(decoder->task)->stage;
	return weir_reject(
		decoder->parser.error,
		"%s: format '%s' would not pass this %s on to write-kafka. Copy whole messages "
		"with "
		"format 'bytes', or drop keys and tombstones with -D stages.%s.values-only=true",
		origin_of(message).text, weir_option_text(stage, "format"),
		message->payload == NULL ? "tombstone" : "message's key",
		weir_stage_info(stage)->name);
}

// The lines inside a JSON object that runs over several must not be read as objects of their own.
static bool opens_json_value(struct weir_bytes line) {
	line = text_trim(line);
	const char *text = line.data;
	return line.size > 0 && (text[0] == '{' || text[0] == '[') && text[line.size - 1] != '}';
}

static int skip_row(struct decoder *decoder, const rd_kafka_message_t *message, struct span *text) {
	struct parser *parser = &decoder->parser;
	if (!parser_blames_row(parser))
		return error_prefix(parser->error, "%s", origin_of(message).text);
	const struct weir_bytes rest = {text->at, span_size(*text)};
	struct weir_bytes row = {0};
	if (!parser_pass_bad_row(parser, text, &row) ||
	    (parser->request->format == FORMAT_JSONL && opens_json_value(row))) {
		row = rest;
		text->at = text->end;
	}
	return skip(decoder, message, row);
}

static int add_rows(struct decoder *decoder, const rd_kafka_message_t *message) {
	struct parser *parser = &decoder->parser;
	struct outbox *outbox = &decoder->outbox;
	struct span text =
		place(&decoder->text, (struct weir_bytes){message->payload, message->len});
	if (decoder->text.failed)
		return error_no_memory(parser->error);
	row_parser *parse = parser->request->format == FORMAT_JSONL
		? parse_json_message
		: row_parsers[parser->request->format];
	while (text.at < text.end) {
		int result = outbox->count < outbox->limit
			? 0
			: outbox_flush(outbox, &parser->rewritten);
		if (result != 0)
			return result;
		enum parsed parsed = parse(parser, &text, &outbox->records[outbox->count]);
		if (parsed == PARSED_INCOMPLETE)
			return 0;
		if (parsed == PARSED_ERROR && (result = skip_row(decoder, message, &text)) != 0)
			return result;
		outbox->count += parsed == PARSED_RECORD;
	}
	return 0;
}

int decoder_add(struct decoder *decoder, const rd_kafka_message_t *message) {
	if (decoder->parser.request->format == FORMAT_BYTES)
		return add_whole(decoder, message);
	if ((decoder->guards_tombstones && message->payload == NULL) ||
	    (decoder->guards_keys && message->key != NULL))
		return refuse_to_drop(decoder, message);
	return add_rows(decoder, message);
}

static int check_members(const struct decoder *decoder) {
	struct parser all = decoder->parser;
	all.met_object = decoder->members->met_object;
	all.met_key = decoder->members->met_key;
	all.met_value = decoder->members->met_value;
	// A restored job may have met the member before its checkpoint.
	const struct weir_task_info *info = weir_task_info(decoder->task);
	return info->run->restored == 0 ? parser_check_members(&all, info->stage) : 0;
}

int decoder_flush(struct decoder *decoder) {
	struct member_watch *watch = decoder->members;
	decoder->text.size = 0;
	if (decoder->parser.met_object && watch->rows < ROWS_WITHOUT_MEMBER_MAX) {
		watch->met_key |= decoder->parser.met_key;
		watch->met_value |= decoder->parser.met_value;
		watch->met_object = true;
		if ((watch->rows += decoder->outbox.count) >= ROWS_WITHOUT_MEMBER_MAX &&
		    check_members(decoder) < 0)
			return -1;
	}
	return outbox_flush(&decoder->outbox, &decoder->parser.rewritten);
}

int decoder_finish(struct decoder *decoder) {
	uint32_t tasks = weir_stage_info(weir_task_info(decoder->task)->stage)->parallelism;
	return ++decoder->members->finished == tasks ? check_members(decoder) : 0;
}

void decoder_free(struct decoder *decoder) {
	free(decoder->parser.row.fields);
	buffer_free(&decoder->parser.rewritten);
	buffer_free(&decoder->text);
}
