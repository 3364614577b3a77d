// Tells whether offsets still mean what they did. librdkafka 2.0 does not give a topic's id, so
// weir remembers a hash of a message that it has read, and later fetches that offset again.
#pragma once

#include "drivers/connectors/kafka/topic_config.h"

// Saved as it is, so little-endian.
struct fingerprint {
	int64_t offset;
	uint64_t hash; // 0 if there is no fingerprint
};

struct fingerprint fingerprint_of(const rd_kafka_message_t *message);
// A hash of the cluster's id, or 0 if the brokers have not told it.
uint64_t fingerprint_of_cluster(const struct kafka_client *client);

// Gives the fingerprint of the first message at or after `offset`, or none if there is no such
// message.
rd_kafka_resp_err_t fingerprint_fetch(
	struct kafka_client *client, int32_t partition, int64_t offset, int timeout_ms,
	struct fingerprint *found);

enum fingerprint_match {
	FINGERPRINT_UNKNOWN, // there is none, or retention or compaction has removed its message
	FINGERPRINT_SAME,
	FINGERPRINT_DIFFERENT,
};

rd_kafka_resp_err_t fingerprint_compare(
	struct kafka_client *client, int32_t partition, struct fingerprint known, int timeout_ms,
	enum fingerprint_match *match);
