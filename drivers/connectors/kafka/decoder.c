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
static struct text_span place(struct buffer *buffer, struct weir_bytes text) {
	uint8_t *at = buffer_extend(buffer, text.size + SPAN_PADDING);
	if (at == NULL)
		return (struct text_span){0};
	if (text.size > 0)
		memcpy(at, text.data, text.size);
	memset(at + text.size, '\n', SPAN_PADDING);
	buffer->size -= SPAN_PADDING;
	return (struct text_span){at, at + text.size, true};
}

int message_format_prepare(
	struct message_format *format, struct weir_stage *stage, struct weir_error *error) {
	struct parse_config *config = &format->config;
	config_start(config, stage);
	stage->flags.adds_trailers = config->format == FORMAT_BYTES;
	if (config->format == FORMAT_BYTES && (config->key != NULL || config->value != NULL))
		return weir_reject_option(
			stage, "format", error,
			"format 'bytes' carries each message's own key and value, and takes no "
			"'key' or 'value'");
	if ((config->format == FORMAT_CSV) != weir_option_given(stage, "columns"))
		return weir_reject_option(
			stage, "format", error,
			"messages have no header, so format 'csv' and 'columns' go together, as in "
			"columns: \"id,shop,amount\"");
	return config_read_delimiter(config, stage, error);
}

static int read_columns(
	struct message_format *format, const struct weir_stage *stage, struct weir_error *error) {
	struct buffer text = {0};
	struct weir_error cause;
	struct read_buffer buffer = {
		place(&text, text_of(weir_option_text(stage, "columns"))), .error = &cause};
	buffer.end_offset = text.size;
	const char *option = "columns";
	int result = text.failed
		? error_no_memory(&cause)
		: csv_header_read(&format->header, &buffer, &format->config, &option);
	if (result == 0 && format->header.count == 0)
		result = weir_reject(&cause, "there are none");
	buffer_free(&text);
	return result < 0 ? weir_reject_option(stage, option, error, "'columns': %s", cause.text)
			  : 0;
}

int message_format_inspect(
	struct message_format *format, struct weir_stage *stage, struct weir_error *error) {
	struct parse_config *config = &format->config;
	if (config_choose_value_use(config, stage, error) < 0)
		return -1;
	int result = config->format == FORMAT_CSV ? read_columns(format, stage, error)
						  : config_number_fields(config, stage, error);
	if (result < 0 || config->format == FORMAT_BYTES)
		return result;
	return config_encode_schema(config, &format->header, &stage->expected_output, error);
}

int decoder_start(
	struct decoder *decoder, struct message_format *format, struct weir_endpoint *endpoint,
	struct bad_records *bad) {
	decoder->task = weir_endpoint_task(endpoint);
	const struct weir_stage *stage = weir_task_info(decoder->task)->stage;
	decoder->bad = bad;
	decoder->members = &format->members;
	decoder->adds_trailers = stage->flags.adds_trailers && stage->flags.feeds_trailer_reader;
	decoder->keys_by_partition = decoder->adds_trailers && !stage->flags.feeds_plain_reader;
	decoder->guards_tombstones = !stage->flags.adds_trailers &&
		stage->flags.feeds_trailer_reader && !weir_option_integer(stage, "values-only");
	decoder->guards_keys = decoder->guards_tombstones && format->config.key == NULL;
	struct parser *parser = &decoder->parser;
	*parser = (struct parser){
		&format->config, &format->header, .error = weir_task_error(decoder->task)};
	parser->row.last = format->header.count;
	parser->row.fields = calloc(parser->row.last + 1, sizeof(*parser->row.fields));
	if (parser->row.fields == NULL || buffer_extend(&decoder->text, MARK_SPACING) == NULL)
		return error_no_memory(parser->error);
	decoder->text.size = 0;
	batcher_start(
		&decoder->batcher, endpoint,
		weir_option_number(stage, "rate") / weir_stage_info(stage)->parallelism);
	// This is sent even if empty, because a restored task starts with the schema that it had,
	// which may have promised trailers.
	return weir_send_description(
		endpoint,
		decoder->adds_trailers ? TRAILERS_DESCRIPTION
				       : buffer_bytes(&stage->expected_output));
}

bool decoder_has_room(const struct decoder *decoder, const rd_kafka_message_t *message) {
	size_t size = message->key_len + message->len + SPAN_PADDING;
	if (decoder->adds_trailers && message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
		size += sizeof(message->partition) + message_trailer_size(message);
	return decoder->batcher.count < decoder->batcher.limit &&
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
	if (sound && size <= parser->config->record_max) {
		const uint8_t *at = text->data + start;
		decoder->batcher.records[decoder->batcher.count++] =
			(struct weir_record){at, at + key.size, key.size, size - key.size};
		return 0;
	}
	if (sound)
		weir_fail(
			parser->error, "the message is longer than records.max-size (%u bytes)",
			parser->config->record_max);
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

// Whether the line starts a JSON value that continues on the next lines. Those lines must not be
// read as objects of their own.
static bool opens_json_value(struct weir_bytes line) {
	line = text_trim(line);
	const char *text = line.data;
	return line.size > 0 && (text[0] == '{' || text[0] == '[') && text[line.size - 1] != '}';
}

static int
skip_row(struct decoder *decoder, const rd_kafka_message_t *message, struct text_span *text) {
	struct parser *parser = &decoder->parser;
	if (!parser_blames_row(parser))
		return error_prefix(parser->error, "%s", origin_of(message).text);
	const struct weir_bytes rest = {text->at, span_size(*text)};
	struct weir_bytes row = {0};
	if (!parser_pass_bad_row(parser, text, &row) ||
	    (parser->config->format == FORMAT_JSONL && opens_json_value(row))) {
		row = rest;
		text->at = text->end;
	}
	return skip(decoder, message, row);
}

static int add_rows(struct decoder *decoder, const rd_kafka_message_t *message) {
	struct parser *parser = &decoder->parser;
	struct batcher *batcher = &decoder->batcher;
	struct text_span text =
		place(&decoder->text, (struct weir_bytes){message->payload, message->len});
	if (decoder->text.failed)
		return error_no_memory(parser->error);
	row_parser *parse = parser->config->format == FORMAT_JSONL
		? parse_json_message
		: row_parsers[parser->config->format];
	while (text.at < text.end) {
		int result = batcher->count < batcher->limit
			? 0
			: batcher_flush(batcher, &parser->rewritten);
		if (result != 0)
			return result;
		enum parsed parsed = parse(parser, &text, &batcher->records[batcher->count]);
		if (parsed == PARSED_INCOMPLETE)
			return 0;
		if (parsed == PARSED_ERROR && (result = skip_row(decoder, message, &text)) != 0)
			return result;
		batcher->count += parsed == PARSED_RECORD;
	}
	return 0;
}

int decoder_add(struct decoder *decoder, const rd_kafka_message_t *message) {
	if (decoder->parser.config->format == FORMAT_BYTES)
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
		watch->rows += decoder->batcher.count;
		if (watch->rows >= ROWS_WITHOUT_MEMBER_MAX && check_members(decoder) < 0)
			return -1;
	}
	return batcher_flush(&decoder->batcher, &decoder->parser.rewritten);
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
