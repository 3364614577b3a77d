// A librdkafka handle with one topic, made from a stage's `brokers` and `properties`.
#pragma once

#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <weir.h>

#define BROKERS_OPTION \
	{ "brokers", WEIR_TEXT, .required = true, .tuning = true, .help = "HOST:PORT, with commas" }
#define PROPERTIES_OPTION \
	{ "properties", WEIR_MAPPING, .secret = true, .help = "librdkafka's, by their own names" }

// It must not move while it is open.
struct client {
	const struct weir_stage *stage;
	rd_kafka_t *handle; // NULL when closed
	rd_kafka_topic_t *topic;
	rd_kafka_resp_err_t undelivered; // the first failure of a produced message

	// The library's threads log.
	pthread_mutex_t lock;
	uint64_t quiet_until;
	char complaint[400]; // the latest
};

// Lists end with a NULL name, or are NULL.
struct client_role {
	rd_kafka_type_t type;
	const struct weir_pair *defaults; // the user's properties override these
	const struct weir_pair *fixed;
};

// In `prepare`: checks the topic's name and the properties.
int client_check(const struct weir_stage *stage, struct weir_error *error);

// Does not wait for a broker. Close the client even if this fails.
int client_open(
	struct client *client, const struct weir_stage *stage, const char *topic,
	struct client_role role, struct weir_error *error);
void client_close(struct client *client);
// Fails with the code's text, and the library's last complaint if the code says little.
int client_fail(struct client *client, rd_kafka_resp_err_t code, struct weir_error *error);

// These block for `timeout_ms` at most. `count` is an int32_t.
rd_kafka_resp_err_t client_count_partitions(struct client *client, int timeout_ms, void *count);
// Replaces each RD_KAFKA_OFFSET_BEGINNING or _END by its number. Under read_committed the end is
// the start of the first open transaction.
rd_kafka_resp_err_t
client_find_offsets(struct client *client, rd_kafka_topic_partition_list_t *list, int timeout_ms);
// The task's share of `count` partitions, each at `offset`. The caller destroys the list.
rd_kafka_topic_partition_list_t *client_list_share(
	const struct client *client, const struct weir_task *task, int32_t count, int64_t offset);

// For a job's first start, which should not hang on a wrong address: repeats `question` for some
// seconds, until it gives no error. A missing topic or a lack of rights is a rejection.
typedef rd_kafka_resp_err_t client_question(struct client *client, int timeout_ms, void *answer);
int client_insist(
	struct client *client, client_question *question, void *answer, struct weir_error *error);
