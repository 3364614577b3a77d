#include "drivers/connectors/kafka/fingerprint.h"

#include "drivers/os/clock.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

// QUERY_MS is for the queries that follow a fetch, which are small whatever the message.
enum { POLL_MS = 100, QUERY_MS = 2000 };

struct fingerprint fingerprint_of(const rd_kafka_message_t *message) {
	uint64_t hash = rd_kafka_message_timestamp(message, NULL);
	hash = XXH3_64bits_withSeed(message->key, message->key_len, hash);
	hash = XXH3_64bits_withSeed(message->payload, message->len, hash);
	return (struct fingerprint){message->offset, hash | 1};
}

uint64_t fingerprint_of_cluster(const struct kafka_client *client) {
	char *id = rd_kafka_clusterid(client->handle, 0);
	if (id == NULL)
		return 0;
	uint64_t hash = XXH3_64bits(id, strlen(id)) | 1;
	rd_kafka_mem_free(client->handle, id);
	return hash;
}

rd_kafka_resp_err_t fingerprint_fetch(
	struct kafka_client *client, int32_t partition, int64_t offset, int timeout_ms,
	struct fingerprint *found) {
	*found = (struct fingerprint){0};
	if (rd_kafka_consume_start(client->topic, partition, offset) < 0)
		return rd_kafka_last_error();
	uint64_t end = clock_now() + timeout_ms * MILLISECOND;
	rd_kafka_message_t *message = NULL;
	while (message == NULL && clock_now() < end && client_pause(client, 0) == 0)
		message = rd_kafka_consume(client->topic, partition, POLL_MS);
	rd_kafka_resp_err_t code = message != NULL ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		*found = fingerprint_of(message);
	if (message != NULL)
		rd_kafka_message_destroy(message);
	rd_kafka_consume_stop(client->topic, partition);
	rd_kafka_poll(client->handle, 0);
	bool is_none = code == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
		code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
	return is_none ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

// Decides whether retention or compaction explains why a message is no longer at its offset.
static rd_kafka_resp_err_t
explain_absence(struct kafka_client *client, int32_t partition, int64_t offset, bool *explained) {
	struct partition_range range = {partition};
	rd_kafka_resp_err_t code = client_find_range(client, QUERY_MS, &range);
	*explained = offset < range.first;
	if (code != RD_KAFKA_RESP_ERR_NO_ERROR || offset < range.first || offset >= range.end)
		return code;
	struct topic_config config;
	code = topic_config_read(client, QUERY_MS, &config);
	*explained = config.compacted || !config.known;
	return code;
}

rd_kafka_resp_err_t fingerprint_compare(
	struct kafka_client *client, int32_t partition, struct fingerprint known, int timeout_ms,
	enum fingerprint_match *match) {
	*match = FINGERPRINT_UNKNOWN;
	if (known.hash == 0)
		return RD_KAFKA_RESP_ERR_NO_ERROR;
	struct fingerprint found;
	rd_kafka_resp_err_t code =
		fingerprint_fetch(client, partition, known.offset, timeout_ms, &found);
	if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
		return code;
	bool explained = false;
	if (found.hash != 0 && found.offset == known.offset)
		*match = found.hash == known.hash ? FINGERPRINT_SAME : FINGERPRINT_DIFFERENT;
	else if (
		(code = explain_absence(client, partition, known.offset, &explained)) == 0 &&
		!explained)
		*match = FINGERPRINT_DIFFERENT;
	return code;
}
