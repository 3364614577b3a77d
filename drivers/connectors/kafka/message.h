// A Kafka message and its two encodings: as a record with a trailer (dataplane/record/trailer.h),
// and as an item of the write-ahead log. Both are stored in checkpoints, so they must not change.
#pragma once

#include "dataplane/base/buffer.h"

#include <librdkafka/rdkafka.h>

// A null key or value has NULL for its data.
struct kafka_message {
	struct weir_bytes key;
	struct weir_bytes value;
	// The fields below are zero unless the message was copied from read-kafka, with a trailer.
	struct weir_bytes trailer;
	struct weir_bytes headers; // for message_next_header
	int64_t timestamp;
	int32_t source_partition;
};

struct message_origin {
	char text[320];
};

// Returns a phrase such as "topic sales, partition 2, offset 17".
struct message_origin
message_origin(const rd_kafka_topic_t *topic, int32_t partition, int64_t offset);

size_t message_trailer_size(const rd_kafka_message_t *message);
// Appends the trailer to `out`, which ends with the message's value. False if the headers are
// malformed.
bool message_append_trailer(struct buffer *out, const rd_kafka_message_t *message);
// False if the record has no trailer of that kind.
bool message_from_record(struct kafka_message *message, struct weir_record record);
// Takes the next header off `headers`. False at the end.
bool message_next_header(
	struct weir_bytes *headers, struct weir_bytes *name, struct weir_bytes *value);

size_t message_item_size(const struct kafka_message *message);
void message_to_item(const struct kafka_message *message, uint8_t *item);
bool message_from_item(struct kafka_message *message, struct weir_bytes item);

// The size of an uncompressed batch with only this message, which is what max.message.bytes limits.
size_t message_batch_size(const struct kafka_message *message);
