// Turns messages into records, with the parsers of read-file.
#pragma once

#include "drivers/connectors/files/read/outbox.h"
#include "drivers/connectors/files/read/parser.h"

#include <librdkafka/rdkafka.h>

// Of the stage.
struct layout {
	struct request request;
	struct csv_header header; // from `columns`
};

int layout_prepare(struct layout *layout, struct weir_stage *stage, struct weir_error *error);
int layout_inspect(struct layout *layout, const struct weir_stage *stage, struct weir_error *error);

struct decoder {
	struct parser parser;
	struct buffer text; // of the messages that the outbox points into; it moves only when empty
	struct outbox outbox;
};

// These return 0, WEIR_CLOSED or -1. Free the decoder in any case.
int decoder_start(
	struct decoder *decoder, const struct layout *layout, struct weir_endpoint *endpoint,
	double rate, struct weir_error *error);
// Takes all of a message. Mark the position first unless it has room.
int decoder_add(struct decoder *decoder, const rd_kafka_message_t *message);
int decoder_flush(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

bool decoder_has_room(const struct decoder *decoder, const rd_kafka_message_t *message);
