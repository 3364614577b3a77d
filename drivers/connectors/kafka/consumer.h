// One task of read-kafka. It uses librdkafka's simple consumer, without a consumer group, because
// weir assigns the partitions and keeps the offsets. Under backpressure the task blocks in
// weir_mark, the library's queue fills, and fetching stops.
#pragma once

#include "drivers/connectors/kafka/decoder.h"
#include "drivers/connectors/kafka/metadata_poller.h"
#include "drivers/connectors/kafka/topic_continuity.h"

struct kafka_consumer {
	struct weir_task *task;
	struct weir_endpoint *endpoint;
	struct bad_records *bad;
	struct kafka_client client;
	rd_kafka_queue_t *queue;
	int doorbell; // an eventfd, written when the queue stops being empty
	struct partitions partitions;
	size_t started;             // partitions that have been started
	size_t fetching;            // started partitions that have not reached their end
	struct partition *unmarked; // the partition whose new position is not yet marked
	rd_kafka_message_t *newest; // the last message that it has taken since then, or NULL
	bool bounded;
	int64_t offset_sum;
	int64_t end_sum; // if bounded
	struct continuity continuity;
	struct topic_poller poller;
	struct decoder decoder;
};

// The consumer starts as zeros, with `task` set. Close it even if this fails.
int consumer_open(struct kafka_consumer *consumer);
// Set the consumer's `bad` first. Returns 0 at the end of a bounded read, WEIR_CLOSED or -1.
int consumer_run(
	struct kafka_consumer *consumer, struct message_format *format,
	struct weir_endpoint *endpoint);
void consumer_close(struct kafka_consumer *consumer);
