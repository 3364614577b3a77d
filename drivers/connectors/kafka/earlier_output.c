#include "drivers/connectors/kafka/earlier_output.h"

#include "drivers/connectors/kafka/transactions.h"

struct topic_extent {
	uint64_t first_sum;
	uint64_t end_sum;
};

static rd_kafka_resp_err_t
sum_offsets(struct client *client, int32_t count, int64_t edge, int timeout_ms, uint64_t *sum) {
	rd_kafka_topic_partition_list_t *list = client_list_all(client, count, edge);
	rd_kafka_resp_err_t code = client_find_offsets(client, list, timeout_ms);
	*sum = 0;
	for (int i = 0; i < list->cnt; i++)
		*sum += list->elems[i].offset;
	rd_kafka_topic_partition_list_destroy(list);
	return code;
}

static rd_kafka_resp_err_t ask_extent(struct client *client, int timeout_ms, void *answer) {
	struct topic_extent *extent = answer;
	int32_t count = 0;
	rd_kafka_resp_err_t code = client_count_partitions(client, timeout_ms, &count);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		code = sum_offsets(
			client, count, RD_KAFKA_OFFSET_BEGINNING, timeout_ms, &extent->first_sum);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		code = sum_offsets(
			client, count, RD_KAFKA_OFFSET_END, timeout_ms, &extent->end_sum);
	return code;
}

static int ask_topic(
	const struct weir_stage *stage, client_question *question, void *answer,
	struct weir_error *error) {
	struct client client;
	int result = client_open_lookup(&client, stage, error);
	if (result == 0)
		result = client_insist(&client, question, answer, error);
	client_close(&client);
	return result;
}

// Commit markers expire, and at-least-once has none, so any message may be the earlier run's.
static int
check_rerun(const struct weir_stage *stage, const char *replaced, struct weir_error *error) {
	struct topic_extent extent = {0};
	if (ask_topic(stage, ask_extent, &extent, error) < 0)
		return -1;
	if (extent.first_sum == extent.end_sum)
		return 0;
	return weir_reject(
		error,
		"topic %s is not empty, so starting over may repeat the messages of this job's "
	        "earlier "
		"run %s; empty it, set 'topic' to another topic, or pass -D stages.%s.append=true",
		weir_option_text(stage, "topic"), replaced, weir_stage_info(stage)->name);
}

// Reads the markers without a producer, which would fence those of a job that is still running.
static int check_savepoint(
	const struct weir_stage *stage, const struct weir_run *run, struct weir_error *error) {
	const char *topic = weir_option_text(stage, "topic");
	struct commit_marker marker = {0};
	// The run may have had more writers than this job has.
	for (uint32_t writer = 0; writer < weir_stage_info(stage)->parallelism || marker.exists;
	     writer++) {
		struct client group;
		int result = marker_open_group(
			&group, stage, topic, marker_group_id(stage, run, writer).text, error);
		if (result == 0)
			result = client_insist(&group, marker_fetch, &marker, error);
		client_close(&group);
		// The tasks check again, and they can wait for brokers that are away.
		if (result < 0) {
			*error = (struct weir_error){0};
			return 0;
		}
		if (marker.checkpoint > run->restored)
			return committer_reject_repeat(&topic_target, topic, run, error);
	}
	return 0;
}

int topic_admit(
	const struct weir_stage *stage, const struct weir_run *run, bool resumes,
	struct weir_error *error) {
	if (resumes || !weir_stage_is_here(stage, 0))
		return 0;
	if (run->restored != 0)
		return is_transactional(stage) ? check_savepoint(stage, run, error) : 0;
	const char *replaced = committer_replaced_run(stage, run);
	return replaced != NULL ? check_rerun(stage, replaced, error)
				: ask_topic(stage, client_count_partitions, &(int32_t){0}, error);
}

int topic_measure(
	const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
	struct weir_error *error) {
	(void)run;
	struct topic_extent extent = {0};
	int result = ask_topic(stage, ask_extent, &extent, error);
	*amount = extent.end_sum;
	return result;
}
