// What the tests need of a real broker and kcat cannot do. Kafka's own tools take seconds to start.
//
//   kafka-admin BROKERS create TOPIC PARTITIONS [SETTING=VALUE...]
//   kafka-admin BROKERS delete TOPIC
//   kafka-admin BROKERS grow TOPIC PARTITIONS
//   kafka-admin BROKERS trim TOPIC PARTITION OFFSET    deletes the messages before the offset
//   kafka-admin BROKERS forget GROUP                   deletes a consumer group
//   kafka-admin BROKERS offset TOPIC GROUP [OFFSET]    prints or sets its offset for partition 0
//   kafka-admin BROKERS send TOPIC                     a message for each line of the input
//
// A line is PARTITION|TIMESTAMP|KEY|VALUE[|HEADER=VALUE]..., where ~ stands for null. The lines
// "begin", "commit" and "abort" make transactions, and the first line must then be "begin".
#include <err.h>
#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_MS = 60000 };

static const char *brokers;

static long number(const char *word) {
	return strtol(word, NULL, 10);
}

static void check(rd_kafka_resp_err_t code) {
	if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
		errx(1, "%s", rd_kafka_err2str(code));
}

static void check_error(const rd_kafka_error_t *error) {
	check(rd_kafka_error_code(error));
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
	(void)handle;
	(void)opaque;
	check(message->err);
}

static rd_kafka_t *connect_as(rd_kafka_type_t type, const char *property, const char *value) {
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_conf_set(conf, "bootstrap.servers", brokers, NULL, 0);
	rd_kafka_conf_set(conf, "log_level", "3", NULL, 0);
	rd_kafka_conf_set(conf, property, value, NULL, 0);
	rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
	return rd_kafka_new(type, conf, NULL, 0);
}

static char *or_null(char *field) {
	return field == NULL || strcmp(field, "~") == 0 ? NULL : field;
}

static size_t size_of(const char *field) {
	return field != NULL ? strlen(field) : 0;
}

static void send_line(rd_kafka_t *handle, const char *topic, char *line) {
	char *fields[4];
	for (int i = 0; i < 4; i++)
		if ((fields[i] = strsep(&line, "|")) == NULL)
			errx(1, "a line needs four fields");
	char *key = or_null(fields[2]);
	char *value = or_null(fields[3]);
	rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
	for (char *header; (header = strsep(&line, "|")) != NULL;) {
		const char *name = strsep(&header, "=");
		rd_kafka_header_add(headers, name, -1, or_null(header), -1);
	}
	rd_kafka_resp_err_t code;
	while ((code = rd_kafka_producev(
			handle, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
			RD_KAFKA_V_PARTITION((int32_t)number(fields[0])),
			RD_KAFKA_V_TIMESTAMP(number(fields[1])), RD_KAFKA_V_KEY(key, size_of(key)),
			RD_KAFKA_V_VALUE(value, size_of(value)), RD_KAFKA_V_HEADERS(headers),
			RD_KAFKA_V_END)) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
		rd_kafka_poll(handle, 10);
	check(code);
}

static void send_lines(const char *topic) {
	rd_kafka_t *handle = NULL;
	char *line = NULL;
	for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		bool begins = strcmp(line, "begin") == 0;
		if (handle == NULL && begins) {
			handle = connect_as(RD_KAFKA_PRODUCER, "transactional.id", topic);
			check_error(rd_kafka_init_transactions(handle, TIMEOUT_MS));
		} else if (handle == NULL) {
			handle = connect_as(RD_KAFKA_PRODUCER, "enable.idempotence", "true");
		}
		if (begins) {
			check_error(rd_kafka_begin_transaction(handle));
		} else if (strcmp(line, "commit") == 0) {
			check_error(rd_kafka_commit_transaction(handle, TIMEOUT_MS));
		} else if (strcmp(line, "abort") == 0) {
			// Without the flush, the messages would never reach the broker.
			check(rd_kafka_flush(handle, TIMEOUT_MS));
			check_error(rd_kafka_abort_transaction(handle, TIMEOUT_MS));
		} else {
			send_line(handle, topic, line);
		}
	}
	free(line);
	if (handle != NULL)
		check(rd_kafka_flush(handle, TIMEOUT_MS));
}

static rd_kafka_topic_partition_list_t *offset_in(const char *topic, long partition, long offset) {
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
	rd_kafka_topic_partition_list_add(list, topic, (int32_t)partition)->offset = offset;
	return list;
}

static void group_offset(const char *topic, const char *group, const char *offset) {
	rd_kafka_t *handle = connect_as(RD_KAFKA_CONSUMER, "group.id", group);
	rd_kafka_topic_partition_list_t *list =
		offset_in(topic, 0, offset != NULL ? number(offset) : 0);
	check(offset != NULL ? rd_kafka_commit(handle, list, false)
	                     : rd_kafka_committed(handle, list, TIMEOUT_MS));
	check(list->elems->err);
	printf("%lld\n", (long long)list->elems->offset);
}

static void await_result(rd_kafka_queue_t *queue) {
	rd_kafka_event_t *event = rd_kafka_queue_poll(queue, -1);
	size_t count = 0;
	check(rd_kafka_event_error(event));
	switch (rd_kafka_event_type(event)) {
	case RD_KAFKA_EVENT_CREATETOPICS_RESULT:
		check(rd_kafka_topic_result_error(
			*rd_kafka_CreateTopics_result_topics(event, &count)));
		break;
	case RD_KAFKA_EVENT_DELETETOPICS_RESULT:
		check(rd_kafka_topic_result_error(
			*rd_kafka_DeleteTopics_result_topics(event, &count)));
		break;
	case RD_KAFKA_EVENT_CREATEPARTITIONS_RESULT:
		check(rd_kafka_topic_result_error(
			*rd_kafka_CreatePartitions_result_topics(event, &count)));
		break;
	case RD_KAFKA_EVENT_DELETEGROUPS_RESULT:
		check_error(rd_kafka_group_result_error(
			*rd_kafka_DeleteGroups_result_groups(event, &count)));
		break;
	default:
		check(rd_kafka_DeleteRecords_result_offsets(event)->elems->err);
	}
}

static void administer(const char *order, const char *name, char **words, int count) {
	rd_kafka_t *handle = connect_as(RD_KAFKA_PRODUCER, "client.id", "kafka-admin");
	rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
	if (strcmp(order, "create") == 0 && count >= 1) {
		rd_kafka_NewTopic_t *topic =
			rd_kafka_NewTopic_new(name, (int)number(words[0]), 1, NULL, 0);
		for (int i = 1; i < count; i++) {
			const char *setting = strsep(&words[i], "=");
			check(rd_kafka_NewTopic_set_config(topic, setting, words[i]));
		}
		rd_kafka_CreateTopics(handle, &topic, 1, NULL, queue);
	} else if (strcmp(order, "delete") == 0) {
		rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(name);
		rd_kafka_DeleteTopics(handle, &topic, 1, NULL, queue);
	} else if (strcmp(order, "grow") == 0 && count == 1) {
		rd_kafka_NewPartitions_t *added =
			rd_kafka_NewPartitions_new(name, number(words[0]), NULL, 0);
		rd_kafka_CreatePartitions(handle, &added, 1, NULL, queue);
	} else if (strcmp(order, "trim") == 0 && count == 2) {
		rd_kafka_DeleteRecords_t *records = rd_kafka_DeleteRecords_new(
			offset_in(name, number(words[0]), number(words[1])));
		rd_kafka_DeleteRecords(handle, &records, 1, NULL, queue);
	} else if (strcmp(order, "forget") == 0) {
		rd_kafka_DeleteGroup_t *group = rd_kafka_DeleteGroup_new(name);
		rd_kafka_DeleteGroups(handle, &group, 1, NULL, queue);
	} else {
		errx(2, "unknown order, or wrong arguments: %s", order);
	}
	await_result(queue);
}

int main(int argc, char **argv) {
	if (argc < 4)
		errx(2, "usage: kafka-admin BROKERS ORDER NAME...");
	brokers = argv[1];
	if (strcmp(argv[2], "send") == 0)
		send_lines(argv[3]);
	else if (strcmp(argv[2], "offset") == 0 && argc >= 5)
		group_offset(argv[3], argv[4], argv[5]);
	else
		administer(argv[2], argv[3], argv + 4, argc - 4);
	return 0;
}
