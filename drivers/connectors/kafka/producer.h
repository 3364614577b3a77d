// An idempotent producer whose waits end when the endpoint closes.
#pragma once

#include "drivers/connectors/kafka/client.h"

// A message without a key has NULL for its data.
struct message {
	struct weir_bytes key;
	struct weir_bytes value;
};

struct producer {
	struct client client;
	struct weir_endpoint *endpoint;
	struct weir_error *error;
	rd_kafka_resp_err_t failure; // behind the last -1
};

// `transactional_id` may be NULL. Close `client` in any case.
int producer_open(
	struct producer *producer, const struct weir_stage *stage, const char *topic,
	const char *transactional_id);

// These return 0, WEIR_CLOSED or -1.
int producer_send(struct producer *producer, struct message message);
// Waits until the brokers have acknowledged every message.
int producer_flush(struct producer *producer);
int producer_fail(struct producer *producer, rd_kafka_resp_err_t code);
