// The group's offset holds the marker's epoch in its high 32 bits and the checkpoint in its low 32.
// The offset's metadata holds the marker's `offset` field, in decimal.
#include "drivers/connectors/kafka/commit_marker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS_SIZE = 24 };

struct group_id
marker_group_id(const struct weir_stage *stage, const struct weir_run *run, uint32_t writer) {
	struct group_id id;
	snprintf(
		id.text, sizeof(id.text), "weir-%s-%s-%u", run->id, weir_stage_info(stage)->name,
		writer);
	return id;
}

int marker_open_group(
	struct kafka_client *group, const struct weir_stage *stage, const char *topic,
	const char *id, struct weir_error *error) {
	// Under read_committed, asking for the marker waits for a transaction that is still ending.
	const struct weir_pair fixed[] = {
		{"group.id", id},
		{"enable.auto.commit", "false"},
		{"isolation.level", "read_committed"},
		{"retry.backoff.ms", "10"},
		{NULL}};
	return client_open(
		group, stage, topic, (struct client_role){RD_KAFKA_CONSUMER, .fixed = fixed},
		error);
}

static struct commit_marker decode(const rd_kafka_topic_partition_t *from) {
	if (from->offset < 0)
		return (struct commit_marker){0};
	char text[DIGITS_SIZE] = "";
	if (from->metadata != NULL)
		memcpy(text, from->metadata, min_u64(from->metadata_size, sizeof(text) - 1));
	return (struct commit_marker){
		true, from->offset >> 32, (uint32_t)from->offset, strtoull(text, NULL, 10)};
}

rd_kafka_resp_err_t marker_fetch(struct kafka_client *group, int timeout_ms, void *marker) {
	rd_kafka_topic_partition_list_t *list =
		client_list(group, NULL, 1, RD_KAFKA_OFFSET_INVALID);
	rd_kafka_resp_err_t code = rd_kafka_committed(group->handle, list, timeout_ms);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		code = list->elems->err;
	*(struct commit_marker *)marker = decode(list->elems);
	rd_kafka_topic_partition_list_destroy(list);
	return code == RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT ? RD_KAFKA_RESP_ERR__TIMED_OUT
								: code;
}

rd_kafka_error_t *marker_send(
	const struct kafka_client *producer, const struct kafka_client *group,
	struct commit_marker marker, int timeout_ms) {
	rd_kafka_topic_partition_list_t *list =
		client_list(group, NULL, 1, (int64_t)(marker.epoch << 32 | marker.checkpoint));
	list->elems->metadata = rd_kafka_mem_malloc(NULL, DIGITS_SIZE); // the list frees it
	list->elems->metadata_size =
		snprintf(list->elems->metadata, DIGITS_SIZE, "%" PRIu64, marker.offset);
	rd_kafka_consumer_group_metadata_t *member =
		rd_kafka_consumer_group_metadata(group->handle);
	rd_kafka_error_t *error =
		rd_kafka_send_offsets_to_transaction(producer->handle, list, member, timeout_ms);
	rd_kafka_consumer_group_metadata_destroy(member);
	rd_kafka_topic_partition_list_destroy(list);
	return error;
}
