// Turns messages into records, with the parsers of read-file.
#pragma once

#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/files/read/batcher.h"
#include "drivers/connectors/files/read/parser.h"
#include "drivers/connectors/kafka/message.h"
#include <stdatomic.h>

// A JSON object may lack the member that `key` or `value` names, but a name that no object has is a
// mistake. A topic cannot be sampled ahead as files are, so a stage's tasks in this process note
// here what they have seen.
struct member_watch {
	_Atomic bool met_object;
	_Atomic bool met_key;
	_Atomic bool met_value;
	_Atomic uint64_t rows;
	_Atomic uint32_t finished; // tasks
};

// How a stage's messages are parsed.
struct message_format {
	struct parse_config config;
	struct csv_header header; // from `columns`
	struct member_watch members;
};

int message_format_prepare(
	struct message_format *format, struct weir_stage *stage, struct weir_error *error);
int message_format_inspect(
	struct message_format *format, struct weir_stage *stage, struct weir_error *error);

struct decoder {
	struct weir_task *task;
	struct bad_records *bad;
	struct member_watch *members;
	bool adds_trailers;
	// A null key is replaced by the partition's number, so that such messages spread over the
	// tasks.
	bool keys_by_partition;
	// Refuse a message that has a key, because write-kafka would not receive that key.
	bool guards_keys;
	bool guards_tombstones; // the same for a tombstone
	struct parser parser;
	struct buffer text; // of the messages that the batch points into; it moves only when empty
	struct batcher batcher;
};

// These return 0, WEIR_CLOSED or -1. Free the decoder in any case.
int decoder_start(
	struct decoder *decoder, struct message_format *format, struct weir_endpoint *endpoint,
	struct bad_records *bad);
// Adds all of a message's records to the batch. If the decoder has no room, mark the position
// first.
int decoder_add(struct decoder *decoder, const rd_kafka_message_t *message);
int decoder_flush(struct decoder *decoder);
// Call at the end of a bounded read.
int decoder_finish(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

bool decoder_has_room(const struct decoder *decoder, const rd_kafka_message_t *message);
