#include "drivers/connectors/kafka/courier.h"

#include "drivers/connectors/spool/retry.h"
#include "drivers/host/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// Calls block for CALL_MS, and are resumed for PATIENCE before the courier starts over.
#define PATIENCE (30 * SECOND)
enum { CALL_MS = 1000 };

#define NO_KEY UINT32_MAX

// An item is the key's size, the key and the value.
bool courier_spool(struct spool *spool, struct message message) {
	uint32_t key_size = message.key.data != NULL ? message.key.size : NO_KEY;
	uint8_t *to = spool_add(spool, sizeof(key_size) + message.key.size + message.value.size);
	if (to == NULL)
		return false;
	to = mempcpy(to, &key_size, sizeof(key_size));
	if (message.key.data != NULL)
		to = mempcpy(to, message.key.data, message.key.size);
	if (message.value.size > 0)
		memcpy(to, message.value.data, message.value.size);
	return true;
}

static struct message message_in(struct weir_bytes item) {
	uint32_t key_size = NO_KEY;
	bytes_read(&item, &key_size, sizeof(key_size));
	const uint8_t *key = bytes_take(&item, key_size);
	return (struct message){{key, key != NULL ? key_size : 0}, item};
}

// A call that can be resumed gives RD_KAFKA_RESP_ERR__TIMED_OUT.
typedef rd_kafka_resp_err_t call(struct courier *courier);

static rd_kafka_resp_err_t code_of(rd_kafka_error_t *error) {
	if (error == NULL)
		return RD_KAFKA_RESP_ERR_NO_ERROR;
	rd_kafka_resp_err_t code = rd_kafka_error_code(error);
	if (rd_kafka_error_is_retriable(error))
		code = RD_KAFKA_RESP_ERR__TIMED_OUT;
	else if (code == RD_KAFKA_RESP_ERR__TIMED_OUT)
		code = RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT;
	rd_kafka_error_destroy(error);
	return code;
}

static int complete(struct courier *courier, call *attempt) {
	uint64_t end = clock_now() + PATIENCE;
	rd_kafka_resp_err_t code;
	while ((code = attempt(courier)) == RD_KAFKA_RESP_ERR__TIMED_OUT && clock_now() < end)
		if (weir_wait(courier->producer.endpoint, -1, 0, 10 * MILLISECOND) != 0)
			return WEIR_CLOSED;
	return code == RD_KAFKA_RESP_ERR_NO_ERROR ? 0 : producer_fail(&courier->producer, code);
}

static rd_kafka_topic_partition_list_t *marker_list(const struct courier *courier) {
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
	rd_kafka_topic_partition_list_add(list, courier->spool->target, 0)->offset =
		courier->marker;
	return list;
}

static rd_kafka_resp_err_t fence(struct courier *courier) {
	return code_of(rd_kafka_init_transactions(courier->producer.client.handle, CALL_MS));
}

static rd_kafka_resp_err_t read_marker(struct courier *courier) {
	rd_kafka_topic_partition_list_t *list = marker_list(courier);
	rd_kafka_resp_err_t code = rd_kafka_committed(courier->group.handle, list, 2 * CALL_MS);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		code = list->elems->err;
	courier->marker = list->elems->offset > 0 ? list->elems->offset : 0;
	rd_kafka_topic_partition_list_destroy(list);
	return code;
}

static rd_kafka_resp_err_t begin(struct courier *courier) {
	return code_of(rd_kafka_begin_transaction(courier->producer.client.handle));
}

static rd_kafka_resp_err_t send_marker(struct courier *courier) {
	rd_kafka_topic_partition_list_t *list = marker_list(courier);
	rd_kafka_consumer_group_metadata_t *group =
		rd_kafka_consumer_group_metadata(courier->group.handle);
	rd_kafka_resp_err_t code = code_of(rd_kafka_send_offsets_to_transaction(
		courier->producer.client.handle, list, group, 2 * CALL_MS));
	rd_kafka_consumer_group_metadata_destroy(group);
	rd_kafka_topic_partition_list_destroy(list);
	return code;
}

static rd_kafka_resp_err_t commit(struct courier *courier) {
	return code_of(rd_kafka_commit_transaction(courier->producer.client.handle, CALL_MS));
}

// Some stand-ins for Kafka, librdkafka's mock among them, accept a transaction's offsets and drop
// them. With those, this narrows repeats to a crash just after the commit. Kafka has no need of it.
static void repeat_marker(struct courier *courier) {
	rd_kafka_topic_partition_list_t *list = marker_list(courier);
	rd_kafka_queue_t *answers = rd_kafka_queue_new(courier->group.handle);
	if (rd_kafka_commit_queue(courier->group.handle, list, answers, NULL, NULL) == 0)
		rd_kafka_event_destroy(rd_kafka_queue_poll(answers, CALL_MS));
	rd_kafka_queue_destroy(answers);
	rd_kafka_topic_partition_list_destroy(list);
}

static int connect_anew(struct courier *courier) {
	const struct weir_task_info *info = weir_task_info(courier->task);
	const char *topic = courier->spool->target;
	char id[320];
	snprintf(
		id, sizeof(id), "weir-%s-%s-%u", info->run->id, weir_stage_info(info->stage)->name,
		courier->spool->writer);
	// Under read_committed, asking for the marker waits for a transaction that is still ending.
	const struct weir_pair fixed[] = {
		{"group.id", id},
		{"enable.auto.commit", "false"},
		{"isolation.level", "read_committed"},
		{NULL}};
	if (producer_open(&courier->producer, info->stage, topic, id) < 0 ||
	    client_open(
		    &courier->group, info->stage, topic,
		    (struct client_role){RD_KAFKA_CONSUMER, .fixed = fixed},
		    courier->producer.error) < 0)
		return -1;
	int result = complete(courier, fence);
	return result == 0 ? complete(courier, read_marker) : result;
}

static int try_open(struct courier *courier) {
	const struct spool *spool = courier->spool;
	const struct weir_run *run = weir_task_info(courier->task)->run;
	uint32_t checkpoint = (uint32_t)courier->marker;
	if (checkpoint > run->restored || (uint64_t)courier->marker >> 32 > spool->epoch)
		return weir_reject(
			courier->producer.error,
			"topic %s has messages that run %s wrote after checkpoint %" PRIu64
			" was taken, which a restore would repeat; restore a later one, or set "
			"'topic' to another topic",
			spool->target, run->id, run->restored);
	return spool_check_marker(spool, checkpoint, courier->producer.error);
}

static int try_commit(struct courier *courier) {
	const struct lot *lot = courier->spool->first;
	if ((uint32_t)courier->marker >= lot->checkpoint)
		return courier->restored || courier->commit_sent
			? 0
			: weir_fail(
				  courier->producer.error,
				  "another job from the same savepoint is writing to topic %s",
				  courier->spool->target);
	courier->marker = (int64_t)(courier->spool->epoch << 32 | lot->checkpoint);
	int result = complete(courier, begin);
	struct weir_bytes items = buffer_bytes(&lot->items);
	for (struct weir_bytes item; result == 0 && spool_next_item(&items, &item);)
		result = producer_send(&courier->producer, message_in(item));
	if (result != 0 || (result = complete(courier, send_marker)) != 0)
		return result;
	courier->commit_sent = true;
	if ((result = complete(courier, commit)) == 0)
		repeat_marker(courier);
	return result;
}

static bool is_lasting(rd_kafka_resp_err_t code) {
	switch (code) {
	case RD_KAFKA_RESP_ERR_NO_ERROR: // the failure was not the library's
	case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
	case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_INVALID_RECORD:
	case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
	case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
	case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
	case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
		return true;
	default:
		return false;
	}
}

// After any failure a new producer ends the old transaction, and the marker says how it ended.
static int persist(struct courier *courier, int (*attempt)(struct courier *)) {
	for (uint32_t failures = 0;;) {
		courier->producer.failure = RD_KAFKA_RESP_ERR_NO_ERROR;
		int result = courier->connected ? 0 : connect_anew(courier);
		courier->connected = result == 0;
		if (result == 0)
			result = attempt(courier);
		if (result != -1 || is_lasting(courier->producer.failure))
			return result;
		courier_close(courier);
		result = retry_pause(courier->task, courier->producer.endpoint, &failures, true);
		if (result != 0)
			return result;
	}
}

int courier_open(struct courier *courier) {
	return persist(courier, try_open);
}

int courier_commit(struct courier *courier, uint64_t checkpoint) {
	while (spool_has_due(courier->spool, checkpoint)) {
		int result = persist(courier, try_commit);
		if (result != 0)
			return result;
		spool_retire_first(courier->spool);
		courier->commit_sent = false;
	}
	return 0;
}

void courier_close(struct courier *courier) {
	client_close(&courier->producer.client);
	client_close(&courier->group);
	courier->connected = false;
}
