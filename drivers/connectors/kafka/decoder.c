#include "drivers/connectors/kafka/decoder.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

#define MARK_SPACING (64 * KIB)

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

int layout_inspect(
	struct layout *layout, const struct weir_stage *stage, struct weir_error *error) {
	if (request_choose_value_use(&layout->request, stage, error) < 0)
		return -1;
	return layout->request.format == FORMAT_CSV
		? read_columns(layout, stage, error)
		: request_number_fields(&layout->request, stage, error);
}

int decoder_start(
	struct decoder *decoder, const struct layout *layout, struct weir_endpoint *endpoint,
	double rate, struct weir_error *error) {
	struct parser *parser = &decoder->parser;
	*parser = (struct parser){&layout->request, &layout->header, .error = error};
	parser->row.last = layout->header.count;
	parser->row.fields = calloc(parser->row.last + 1, sizeof(*parser->row.fields));
	if (parser->row.fields == NULL || buffer_extend(&decoder->text, MARK_SPACING) == NULL)
		return error_no_memory(error);
	decoder->text.size = 0;
	outbox_start(&decoder->outbox, endpoint, rate);
	return layout->request.format == FORMAT_BYTES
		? 0
		: request_describe(&layout->request, &layout->header, endpoint, error);
}

bool decoder_has_room(const struct decoder *decoder, const rd_kafka_message_t *message) {
	return decoder->outbox.count < decoder->outbox.limit &&
		decoder->text.size + message->key_len + message->len + SPAN_PADDING <= MARK_SPACING;
}

int decoder_add(struct decoder *decoder, const rd_kafka_message_t *message) {
	struct parser *parser = &decoder->parser;
	struct outbox *outbox = &decoder->outbox;
	bool whole = parser->request->format == FORMAT_BYTES;
	buffer_append(&decoder->text, message->key, whole ? message->key_len : 0);
	struct span text =
		place(&decoder->text, (struct weir_bytes){message->payload, message->len});
	if (decoder->text.failed)
		return error_no_memory(parser->error);
	if (whole) {
		struct weir_record *record = &outbox->records[outbox->count++];
		*record = (struct weir_record){
			text.at - message->key_len, text.at, message->key_len, message->len};
		return parser_accept(parser, &text, record, 0, 0) == PARSED_ERROR ? -1 : 0;
	}
	row_parser *parse = row_parsers[parser->request->format];
	while (text.at < text.end) {
		int result = outbox->count < outbox->limit
			? 0
			: outbox_flush(outbox, &parser->rewritten);
		if (result != 0)
			return result;
		enum parsed parsed = parse(parser, &text, &outbox->records[outbox->count]);
		if (parsed <= PARSED_INCOMPLETE)
			return parsed == PARSED_ERROR ? -1 : 0;
		outbox->count += parsed == PARSED_RECORD;
	}
	return 0;
}

int decoder_flush(struct decoder *decoder) {
	decoder->text.size = 0;
	return outbox_flush(&decoder->outbox, &decoder->parser.rewritten);
}

void decoder_free(struct decoder *decoder) {
	free(decoder->parser.row.fields);
	buffer_free(&decoder->parser.rewritten);
	buffer_free(&decoder->text);
}
