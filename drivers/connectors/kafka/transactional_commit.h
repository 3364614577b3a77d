// The exactly-once commit to Kafka, as a target of committer/committer.h: messages and their commit
// marker go in one transaction.
//
// librdkafka cannot resume another process's transaction, so none is held open across a checkpoint.
#pragma once

#include "drivers/connectors/kafka/commit_marker.h"
#include "drivers/connectors/kafka/producer.h"

enum guarantee { EXACTLY_ONCE, AT_LEAST_ONCE };

// Without checkpoints nothing is ever read twice, so there is no need for transactions.
static inline bool is_transactional(const struct weir_stage *stage) {
	return weir_stage_info(stage)->checkpoints &&
		weir_option_integer(stage, "guarantee") == EXACTLY_ONCE;
}

extern const struct commit_target topic_target;

struct transactional_producer {
	struct committer committer;
	struct producer producer;
	struct kafka_client group;
	struct commit_marker marker;           // being read or sent
	rd_kafka_topic_partition_list_t *ends; // of the job's topic, as last seen; or NULL
};

// Readies a zeroed one for committer_start. It must not move until it is freed.
void transactions_init(
	struct transactional_producer *sink, struct weir_task *task,
	struct weir_endpoint *endpoint);
void transactions_free(struct transactional_producer *sink);
