#include "drivers/connectors/kafka/message.h"

#include "dataplane/record/trailer.h"

#include <inttypes.h>
#include <stdio.h>

// A trailer is each header's name and value, led by their sizes, and then this. All is
// little-endian.
struct __attribute__((packed)) trailer_end {
	int64_t timestamp;
	int32_t partition;
	uint8_t flags;
	uint32_t size; // of the whole trailer
};

enum { NULL_KEY = 1, NULL_VALUE = 2 };

#define NULL_SIZE UINT32_MAX

// An item is the key's size, the key, the value and any trailer. The size is NULL_SIZE for a null
// key without a trailer, and has this bit set if there is a trailer.
#define ITEM_HAS_TRAILER (UINT32_C(1) << 31)

// The fixed part of a record batch in Kafka's protocol.
enum { BATCH_HEADER_SIZE = 61 };

struct message_origin
message_origin(const rd_kafka_topic_t *topic, int32_t partition, int64_t offset) {
	struct message_origin origin;
	snprintf(
		origin.text, sizeof(origin.text), "topic %s, partition %d, offset %" PRId64,
		rd_kafka_topic_name(topic), partition, offset);
	return origin;
}

static void append_field(struct buffer *out, const void *data, size_t size) {
	const uint32_t prefix = data != NULL ? size : NULL_SIZE;
	buffer_append(out, &prefix, sizeof(prefix));
	buffer_append(out, data, data != NULL ? size : 0);
}

static bool take_field(struct weir_bytes *from, struct weir_bytes *field) {
	uint32_t size = 0;
	*field = (struct weir_bytes){0};
	if (!bytes_read(from, &size, sizeof(size)))
		return false;
	if (size != NULL_SIZE)
		*field = (struct weir_bytes){bytes_take(from, size), size};
	return size == NULL_SIZE || field->data != NULL;
}

size_t message_trailer_size(const rd_kafka_message_t *message) {
	size_t total = sizeof(struct trailer_end);
	rd_kafka_headers_t *headers = NULL;
	if (rd_kafka_message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
		return total;
	const char *name = NULL;
	const void *value = NULL;
	size_t size = 0;
	for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; i++)
		total += 2 * sizeof(uint32_t) + strlen(name) + size;
	return total;
}

bool message_append_trailer(struct buffer *out, const rd_kafka_message_t *message) {
	size_t start = out->size;
	rd_kafka_headers_t *headers = NULL;
	rd_kafka_resp_err_t code = rd_kafka_message_headers(message, &headers);
	const char *name = NULL;
	const void *value = NULL;
	size_t size = 0;
	for (size_t i = 0;
	     code == 0 && rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; i++) {
		append_field(out, name, strlen(name));
		append_field(out, value, size);
	}
	const struct trailer_end end = {
		rd_kafka_message_timestamp(message, NULL), message->partition,
		(message->key == NULL ? NULL_KEY : 0) | (message->payload == NULL ? NULL_VALUE : 0),
		out->size - start + sizeof(end)};
	buffer_append(out, &end, sizeof(end));
	return code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__NOENT;
}

bool message_from_record(struct kafka_message *message, struct weir_record record) {
	struct trailer_end end;
	uint32_t size = trailer_size(record);
	if (size < sizeof(end))
		return false;
	const uint8_t *trailer = record.value + record.value_size - size;
	memcpy(&end, trailer + size - sizeof(end), sizeof(end));
	*message = (struct kafka_message){
		.trailer = {trailer, size},
		.headers = {trailer, size - sizeof(end)},
		.timestamp = end.timestamp,
		.source_partition = end.partition};
	if (!(end.flags & NULL_KEY))
		message->key = (struct weir_bytes){record.key, record.key_size};
	if (!(end.flags & NULL_VALUE))
		message->value = (struct weir_bytes){record.value, record.value_size - size};
	return end.partition >= 0 && end.flags <= (NULL_KEY | NULL_VALUE);
}

bool message_next_header(
	struct weir_bytes *headers, struct weir_bytes *name, struct weir_bytes *value) {
	return take_field(headers, name) && take_field(headers, value) && name->data != NULL;
}

size_t message_item_size(const struct kafka_message *message) {
	return sizeof(uint32_t) + message->key.size + message->value.size + message->trailer.size;
}

static uint8_t *put(uint8_t *to, struct weir_bytes bytes) {
	return bytes.data != NULL ? mempcpy(to, bytes.data, bytes.size) : to;
}

void message_to_item(const struct kafka_message *message, uint8_t *item) {
	uint32_t prefix = message->key.size;
	if (message->trailer.size > 0)
		prefix |= ITEM_HAS_TRAILER;
	else if (message->key.data == NULL)
		prefix = NULL_SIZE;
	item = mempcpy(item, &prefix, sizeof(prefix));
	put(put(put(item, message->key), message->value), message->trailer);
}

bool message_from_item(struct kafka_message *message, struct weir_bytes item) {
	uint32_t prefix = 0;
	if (!bytes_read(&item, &prefix, sizeof(prefix)))
		return false;
	*message = (struct kafka_message){.value = item};
	if (prefix == NULL_SIZE)
		return true;
	uint32_t key_size = prefix & ~ITEM_HAS_TRAILER;
	const uint8_t *key = bytes_take(&item, key_size);
	*message = (struct kafka_message){{key, key_size}, item};
	const struct weir_record record = {key, item.data, key_size, item.size};
	return key != NULL && (prefix == key_size || message_from_record(message, record));
}

// Kafka writes sizes as zigzag varints.
static size_t varint_size(size_t number) {
	size_t size = 1;
	for (number >>= 6; number > 0; number >>= 7)
		size++;
	return size;
}

static size_t field_size(size_t size) {
	return varint_size(size) + size;
}

size_t message_batch_size(const struct kafka_message *message) {
	// The attributes, the timestamp's delta and the offset's delta take a byte each.
	size_t size = 3 + field_size(message->key.size) + field_size(message->value.size);
	size_t count = 0;
	struct weir_bytes rest = message->headers;
	for (struct weir_bytes name, value;
	     rest.size > 0 && message_next_header(&rest, &name, &value); count++)
		size += field_size(name.size) + field_size(value.size);
	return BATCH_HEADER_SIZE + field_size(size + varint_size(count));
}
