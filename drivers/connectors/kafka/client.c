#include "drivers/connectors/kafka/client.h"

#include "dataplane/base/log.h"
#include "drivers/host/clock.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define QUIET_TIME (10 * SECOND)
#define INSIST_TIME (10 * SECOND)
#define INSIST_PAUSE (100 * MILLISECOND)

enum { TOPIC_MAX = 249, SYSLOG_WARNING = 4, ASK_TIMEOUT_MS = 2000 };

// The guarantees rest on these.
static bool is_reserved(const char *name) {
	static const char *const reserved[] = {
		"auto.commit.enable", "auto.offset.reset",    "bootstrap.servers",
		"enable.auto.commit", "enable.idempotence",   "enable.partition.eof",
		"group.id",           "metadata.broker.list", "transactional.id"};
	if (strncmp(name, "topic.", 6) == 0)
		name += 6;
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		if (strcmp(name, reserved[i]) == 0)
			return true;
	return false;
}

static int
set_all(rd_kafka_conf_t *conf, const struct weir_pair *pair, const struct weir_stage *stage,
        struct weir_error *error) {
	for (; pair != NULL && pair->name != NULL; pair++) {
		char cause[512];
		rd_kafka_conf_res_t result =
			rd_kafka_conf_set(conf, pair->name, pair->value, cause, sizeof(cause));
		// The library quotes the values that it refuses.
		bool secret = strstr(pair->name, "password") || strstr(pair->name, "secret") ||
			strstr(pair->name, "key.") || strstr(pair->name, ".config");
		if (result != RD_KAFKA_CONF_OK)
			return weir_reject_option(
				stage, "properties", error, "property %s: %s", pair->name,
				secret && strstr(cause, pair->value) != NULL
					? "this librdkafka does not take it"
					: cause);
	}
	return 0;
}

int client_check(const struct weir_stage *stage, struct weir_error *error) {
	const char *topic = weir_option_text(stage, "topic");
	size_t size =
		strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
	if (size == 0 || size > TOPIC_MAX || topic[size] != '\0')
		return weir_reject_option(
			stage, "topic", error,
			"'topic' is one name of up to %d letters, digits, dots, dashes and "
			"underscores",
			TOPIC_MAX);
	const struct weir_pair *properties = weir_option_pairs(stage, "properties");
	for (const struct weir_pair *pair = properties; pair->name != NULL; pair++)
		if (is_reserved(pair->name))
			return weir_reject_option(
				stage, "properties", error,
				"weir looks after the property %s itself; leave it out",
				pair->name);
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	int result = set_all(conf, properties, stage, error);
	rd_kafka_conf_destroy(conf);
	return result;
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
	struct client *client = rd_kafka_opaque(handle);
	// These list properties, with values that the library does not always know to be secret.
	if (strncmp(facility, "CONF", 4) == 0)
		return;
	bool loud = false;
	if (level <= SYSLOG_WARNING) {
		pthread_mutex_lock(&client->lock);
		if (strstr(text, "brokers are down") == NULL)
			snprintf(client->complaint, sizeof(client->complaint), "%s", text);
		if ((loud = clock_now() >= client->quiet_until))
			client->quiet_until = clock_now() + QUIET_TIME;
		pthread_mutex_unlock(&client->lock);
	}
	log_line(
		loud ? LOG_WARNING : LOG_DETAIL, "stage %s: Kafka: %s",
		weir_stage_info(client->stage)->name, text);
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
	(void)handle;
	struct client *client = opaque;
	if (client->undelivered == RD_KAFKA_RESP_ERR_NO_ERROR)
		client->undelivered = message->err;
}

int client_open(
	struct client *client, const struct weir_stage *stage, const char *topic,
	struct client_role role, struct weir_error *error) {
	*client = (struct client){stage, .lock = PTHREAD_MUTEX_INITIALIZER};
	const struct weir_pair common[] = {
		{"bootstrap.servers", weir_option_text(stage, "brokers")},
		{"client.id", "weir"},
		{"log.thread.name", "false"},
		{"socket.keepalive.enable", "true"},
		{"reconnect.backoff.max.ms", "2000"},
		{NULL}};
	const struct weir_pair *layers[] = {
		common, role.defaults, weir_option_pairs(stage, "properties"), role.fixed};
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_conf_set_opaque(conf, client);
	rd_kafka_conf_set_log_cb(conf, on_log);
	rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
	// Before 2.2, which has no such property, a queue that was full rests for a second.
	rd_kafka_conf_set(conf, "fetch.queue.backoff.ms", "10", NULL, 0);
	int result = 0;
	for (size_t i = 0; i < COUNT_OF(layers) && result == 0; i++)
		result = set_all(conf, layers[i], stage, error);
	char cause[512];
	if (result == 0 &&
	    (client->handle = rd_kafka_new(role.type, conf, cause, sizeof(cause))) == NULL)
		result = weir_reject_option(stage, "properties", error, "%s", cause);
	if (result < 0) {
		rd_kafka_conf_destroy(conf);
		return -1;
	}
	client->topic = rd_kafka_topic_new(client->handle, topic, NULL);
	return client->topic != NULL ? 0
				     : weir_reject_option(
					       stage, "properties", error, "topic %s: %s", topic,
					       rd_kafka_err2str(rd_kafka_last_error()));
}

void client_close(struct client *client) {
	if (client->handle == NULL)
		return;
	if (rd_kafka_type(client->handle) == RD_KAFKA_PRODUCER) {
		rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
		rd_kafka_poll(client->handle, 0);
	}
	if (client->topic != NULL)
		rd_kafka_topic_destroy(client->topic);
	rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
	client->handle = NULL;
}

int client_fail(struct client *client, rd_kafka_resp_err_t code, struct weir_error *error) {
	pthread_mutex_lock(&client->lock);
	bool vague = code < 0 && client->complaint[0] != '\0';
	weir_fail(
		error, "Kafka topic %s: %s%s%s", rd_kafka_topic_name(client->topic),
		rd_kafka_err2str(code), vague ? "; last seen: " : "",
		vague ? client->complaint : "");
	pthread_mutex_unlock(&client->lock);
	return -1;
}

rd_kafka_resp_err_t client_count_partitions(struct client *client, int timeout_ms, void *count) {
	const struct rd_kafka_metadata *metadata = NULL;
	rd_kafka_resp_err_t code =
		rd_kafka_metadata(client->handle, false, client->topic, &metadata, timeout_ms);
	if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
		return code;
	code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		*(int32_t *)count = metadata->topics->partition_cnt;
	rd_kafka_metadata_destroy(metadata);
	return code;
}

rd_kafka_resp_err_t
client_find_offsets(struct client *client, rd_kafka_topic_partition_list_t *list, int timeout_ms) {
	if (list->cnt == 0)
		return RD_KAFKA_RESP_ERR_NO_ERROR;
	// The two logical offsets are also the protocol's timestamps for the two ends.
	rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client->handle, list, timeout_ms);
	for (int i = 0; i < list->cnt && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
		if ((code = list->elems[i].err) == 0 && list->elems[i].offset < 0)
			code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	return code;
}

rd_kafka_topic_partition_list_t *client_list_share(
	const struct client *client, const struct weir_task *task, int32_t count, int64_t offset) {
	const char *topic = rd_kafka_topic_name(client->topic);
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
	for (int64_t partition = weir_task_info(task)->index; partition < count;
	     partition += weir_stage_info(client->stage)->parallelism)
		rd_kafka_topic_partition_list_add(list, topic, (int32_t)partition)->offset = offset;
	return list;
}

int client_insist(
	struct client *client, client_question *question, void *answer, struct weir_error *error) {
	uint64_t end = clock_now() + INSIST_TIME;
	for (int tries = 0;; tries++) {
		rd_kafka_resp_err_t code = question(client, ASK_TIMEOUT_MS, answer);
		if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
			return 0;
		// A topic that has just been made takes a moment to reach every broker.
		bool refused = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
			(code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && tries >= 10);
		if (refused || clock_now() >= end) {
			client_fail(client, code, error);
			error->fault = refused ? WEIR_REJECTED : WEIR_FAILED;
			return -1;
		}
		usleep(INSIST_PAUSE / MICROSECOND);
	}
}
