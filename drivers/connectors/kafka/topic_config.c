#include "drivers/connectors/kafka/topic_config.h"

#include <stdlib.h>
#include <string.h>

static const char *setting(const rd_kafka_ConfigResource_t *topic, const char *name) {
	size_t count = 0;
	const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(topic, &count);
	for (size_t i = 0; i < count; i++)
		if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), name) == 0 &&
		    rd_kafka_ConfigEntry_value(entries[i]) != NULL)
			return rd_kafka_ConfigEntry_value(entries[i]);
	return "";
}

static int64_t limit(const rd_kafka_ConfigResource_t *topic, const char *name) {
	const char *text = setting(topic, name);
	return text[0] != '\0' ? strtoll(text, NULL, 10) : INT64_MAX;
}

static struct topic_config config_of(const rd_kafka_ConfigResource_t *topic) {
	bool own_time = strcmp(setting(topic, "message.timestamp.type"), "LogAppendTime") == 0;
	return (struct topic_config){
		true, strstr(setting(topic, "cleanup.policy"), "compact") != NULL,
		limit(topic, "max.message.bytes"),
		own_time ? INT64_MAX : limit(topic, "message.timestamp.before.max.ms"),
		own_time ? INT64_MAX : limit(topic, "message.timestamp.after.max.ms")};
}

rd_kafka_resp_err_t topic_config_read(struct kafka_client *client, int timeout_ms, void *config) {
	*(struct topic_config *)config =
		(struct topic_config){false, false, INT64_MAX, INT64_MAX, INT64_MAX};
	// Any broker can answer. Unless one is named, the library waits for a controller, which
	// some clusters do not reveal.
	rd_kafka_resp_err_t code = client_count_partitions(client, timeout_ms, &(int32_t){0});
	if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
		return code;
	rd_kafka_ConfigResource_t *asked = rd_kafka_ConfigResource_new(
		RD_KAFKA_RESOURCE_TOPIC, rd_kafka_topic_name(client->topic));
	rd_kafka_AdminOptions_t *options =
		rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
	rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, NULL, 0);
	rd_kafka_AdminOptions_set_broker(options, client->broker, NULL, 0);
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
	rd_kafka_DescribeConfigs(client->handle, &asked, 1, options, queue);
	rd_kafka_event_t *event = rd_kafka_queue_poll(queue, -1);
	code = rd_kafka_event_error(event);
	size_t count = 0;
	const rd_kafka_ConfigResource_t **topics =
		code == 0 ? rd_kafka_DescribeConfigs_result_resources(event, &count) : NULL;
	if (count == 1 && (code = rd_kafka_ConfigResource_error(*topics)) == 0)
		*(struct topic_config *)config = config_of(*topics);
	rd_kafka_event_destroy(event);
	rd_kafka_queue_destroy(queue);
	rd_kafka_AdminOptions_destroy(options);
	rd_kafka_ConfigResource_destroy(asked);
	// A user may be allowed to read and write without seeing the settings, so a refusal is not
	// an error.
	return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT
		? code
		: RD_KAFKA_RESP_ERR_NO_ERROR;
}
