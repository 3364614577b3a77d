// A librdkafka handle with one topic, made from a stage's CLIENT_OPTIONS.
#pragma once

#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <weir.h>

// clang-format off
#define CLIENT_OPTIONS \
	{"brokers", WEIR_TEXT, .required = true, .tuning = true, .help = "HOST:PORT, with commas"}, \
	{"properties", WEIR_MAPPING, .secret = true, .help = "librdkafka's, by their own names"}, \
	{"properties-file", WEIR_PATH, .secret = true, \
	 .help = "More properties, such as passwords, in a file that others cannot read"}
// clang-format on

// It must not move while it is open.
struct kafka_client {
	const struct weir_stage *stage;
	struct weir_error *error;       // as given to client_open
	struct weir_endpoint *endpoint; // waits end when it closes; NULL during `open`
	rd_kafka_t *handle;             // NULL when closed
	rd_kafka_topic_t *topic;
	rd_kafka_resp_err_t undelivered; // the first failure of a produced message
	rd_kafka_resp_err_t unanswered;  // why client_retry gave up, if it did
	bool waits_for_brokers;
	int32_t broker; // the one that last answered client_count_partitions

	// The lock guards the fields below it, which librdkafka's threads write when they log.
	pthread_mutex_t lock;
	uint64_t quiet_until;
	char last_warning[600]; // the latest warning that the library logged
};

// Lists end with a NULL name, or are NULL.
struct client_role {
	rd_kafka_type_t type;
	const struct weir_pair *defaults; // the user's properties override these
	const struct weir_pair *fixed;
	struct weir_endpoint *endpoint;
};

// In `prepare`: checks the options, but does not read `properties-file`.
int client_check(const struct weir_stage *stage, struct weir_error *error);

// Does not wait for a broker. Close the client even if this fails.
int client_open(
	struct kafka_client *client, const struct weir_stage *stage, const char *topic,
	struct client_role role, struct weir_error *error);
// Opens a client for look-ups in the stage's topic. It sees uncommitted and aborted messages too,
// and fetches as little as it can.
int client_open_lookup(
	struct kafka_client *client, const struct weir_stage *stage, struct weir_error *error);
void client_close(struct kafka_client *client);
// Fails with the code's text, and the library's last warning if the code says little.
int client_fail(struct kafka_client *client, rd_kafka_resp_err_t code);

// These block for `timeout_ms` at most. `count` is an int32_t.
rd_kafka_resp_err_t
client_count_partitions(struct kafka_client *client, int timeout_ms, void *count);
// Replaces each RD_KAFKA_OFFSET_BEGINNING or _END by its number. Under read_committed the end is
// the start of the first open transaction.
rd_kafka_resp_err_t client_find_offsets(
	struct kafka_client *client, rd_kafka_topic_partition_list_t *list, int timeout_ms);
struct partition_range {
	int32_t partition;
	int64_t first;
	int64_t end;
};

// Fills in the offsets of a struct partition_range.
rd_kafka_resp_err_t client_find_range(struct kafka_client *client, int timeout_ms, void *range);
// Lists the first `count` partitions, each at `offset`: those that `task` reads, or all if it is
// NULL. The caller destroys the list.
rd_kafka_topic_partition_list_t *client_list(
	const struct kafka_client *client, const struct weir_task *task, int32_t count,
	int64_t offset);
// Adds up what client_find_offsets gives, and destroys the list. An error leaves `sum` as it was.
rd_kafka_resp_err_t client_sum_offsets(
	struct kafka_client *client, rd_kafka_topic_partition_list_t *list, int timeout_ms,
	int64_t *sum);

// Returns 0 or WEIR_CLOSED.
int client_pause(const struct kafka_client *client, uint64_t time);
// Repeats `query` until it gives no error. It gives up after some seconds, so that a new job
// does not hang on a wrong address. A missing topic or a lack of rights is a rejection. Returns 0,
// WEIR_CLOSED or -1.
typedef rd_kafka_resp_err_t client_query(struct kafka_client *client, int timeout_ms, void *answer);
int client_retry(struct kafka_client *client, client_query *query, void *answer);
// From now on, client_retry waits for the brokers until the endpoint closes.
void client_wait_for_brokers(struct kafka_client *client, struct weir_endpoint *endpoint);
