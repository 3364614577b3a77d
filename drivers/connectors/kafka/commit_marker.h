// A writer's commit marker is a consumer group's offset for partition 0, because a transaction can
// include such an offset. The group and the transactional id are both weir-RUN-STAGE-WRITER.
#pragma once

#include "drivers/connectors/committer/committer.h"
#include "drivers/connectors/kafka/client.h"

struct group_id {
	char text[320];
};

struct group_id
marker_group_id(const struct weir_stage *stage, const struct weir_run *run, uint32_t writer);
// As client_open.
int marker_open_group(
	struct kafka_client *group, const struct weir_stage *stage, const char *topic,
	const char *id, struct weir_error *error);

// A client_query whose answer is a struct commit_marker. It gives RD_KAFKA_RESP_ERR__TIMED_OUT
// while a transaction that has the marker is still open or ending.
rd_kafka_resp_err_t marker_fetch(struct kafka_client *group, int timeout_ms, void *marker);
// As rd_kafka_send_offsets_to_transaction.
rd_kafka_error_t *marker_send(
	const struct kafka_client *producer, const struct kafka_client *group,
	struct commit_marker marker, int timeout_ms);
