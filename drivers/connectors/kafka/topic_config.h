// The settings of a topic that say which messages it takes and keeps.
#pragma once

#include "drivers/connectors/kafka/client.h"

struct topic_config {
	bool known; // false if the brokers do not let this user see them
	bool compacted;
	int64_t max_message_bytes;
	// How far a message's timestamp may lie from the broker's clock, in milliseconds.
	int64_t timestamp_before_max;
	int64_t timestamp_after_max;
};

// A client_query whose answer is a struct topic_config.
rd_kafka_resp_err_t topic_config_read(struct kafka_client *client, int timeout_ms, void *config);
