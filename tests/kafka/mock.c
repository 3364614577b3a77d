// librdkafka's mock cluster of three brokers on loopback. Prints its addresses, and then "ok" for
// each line that it has obeyed, until its input ends:
//
//   topic NAME PARTITIONS      lead NAME PARTITION BROKER      down BROKER      up BROKER
//   error API_KEY CODE         for the next such request; -195 drops the connection
//   absent NAME
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BROKERS = 3, WORDS = 4 };

static int number(const char *word) {
	return (int)strtol(word, NULL, 10);
}

static int obey(rd_kafka_mock_cluster_t *cluster, const char *const words[WORDS]) {
	if (strcmp(words[0], "topic") == 0)
		return rd_kafka_mock_topic_create(cluster, words[1], number(words[2]), BROKERS);
	if (strcmp(words[0], "lead") == 0)
		return rd_kafka_mock_partition_set_leader(
			cluster, words[1], number(words[2]), number(words[3]));
	if (strcmp(words[0], "down") == 0)
		return rd_kafka_mock_broker_set_down(cluster, number(words[1]));
	if (strcmp(words[0], "up") == 0)
		return rd_kafka_mock_broker_set_up(cluster, number(words[1]));
	if (strcmp(words[0], "error") == 0)
		rd_kafka_mock_push_request_errors(
			cluster, (int16_t)number(words[1]), 1, number(words[2]));
	else if (strcmp(words[0], "absent") == 0)
		rd_kafka_mock_topic_set_error(
			cluster, words[1], RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
	else
		return -1;
	return 0;
}

int main(void) {
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_conf_set(conf, "log_level", "3", NULL, 0);
	rd_kafka_t *handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
	rd_kafka_mock_cluster_t *cluster =
		handle != NULL ? rd_kafka_mock_cluster_new(handle, BROKERS) : NULL;
	if (cluster == NULL)
		return 1;
	setlinebuf(stdout);
	puts(rd_kafka_mock_cluster_bootstraps(cluster));
	for (char line[256]; fgets(line, sizeof(line), stdin) != NULL;) {
		const char *words[WORDS];
		char *rest = line;
		for (int i = 0; i < WORDS; i++)
			words[i] = rest != NULL ? strsep(&rest, " \n") : "";
		puts(obey(cluster, words) == 0 ? "ok" : "failed");
	}
	rd_kafka_mock_cluster_destroy(cluster);
	rd_kafka_destroy(handle);
	return 0;
}
