#include "drivers/connectors/kafka/producer.h"

#include "dataplane/base/units.h"

enum { POLL_MS = 100 };

int producer_open(
	struct producer *producer, const struct weir_stage *stage, const char *topic,
	const char *transactional_id) {
	static const struct weir_pair defaults[] = {
		{"partitioner", "murmur2_random"}, // as Java's clients
		{"queue.buffering.max.kbytes", "32768"},
		{"delivery.report.only.error", "true"},
		{NULL}};
	const struct weir_pair fixed[] = {
		{"enable.idempotence", "true"},
		{transactional_id != NULL ? "transactional.id" : NULL, transactional_id},
		{NULL}};
	return client_open(
		&producer->client, stage, topic,
		(struct client_role){RD_KAFKA_PRODUCER, defaults, fixed}, producer->error);
}

int producer_fail(struct producer *producer, rd_kafka_resp_err_t code) {
	// What went wrong first explains the rest.
	rd_kafka_poll(producer->client.handle, 0);
	if (code == RD_KAFKA_RESP_ERR__FATAL)
		code = rd_kafka_fatal_error(producer->client.handle, NULL, 0);
	producer->failure = producer->client.undelivered != 0 ? producer->client.undelivered : code;
	return client_fail(&producer->client, producer->failure, producer->error);
}

int producer_send(struct producer *producer, struct message message) {
	struct client *client = &producer->client;
	// A NULL value would be a tombstone.
	void *value = message.value.data != NULL ? (void *)message.value.data : "";
	while (rd_kafka_produce(
		       client->topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, value,
		       message.value.size, message.key.data, message.key.size, NULL) < 0) {
		if (rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL ||
		    client->undelivered != 0)
			return producer_fail(producer, rd_kafka_last_error());
		if (weir_wait(producer->endpoint, -1, 0, MILLISECOND) != 0)
			return WEIR_CLOSED;
		rd_kafka_poll(client->handle, 0);
	}
	return 0;
}

int producer_flush(struct producer *producer) {
	while (rd_kafka_flush(producer->client.handle, POLL_MS) == RD_KAFKA_RESP_ERR__TIMED_OUT &&
	       producer->client.undelivered == 0)
		if (weir_wait(producer->endpoint, -1, 0, 0) != 0)
			return WEIR_CLOSED;
	return producer->client.undelivered != 0 ? producer_fail(producer, 0) : 0;
}
