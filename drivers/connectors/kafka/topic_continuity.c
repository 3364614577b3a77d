#include "drivers/connectors/kafka/topic_continuity.h"

#include "dataplane/base/log.h"
#include "drivers/os/clock.h"

#include <inttypes.h>

// A running task checks this often, or less if that would take over a hundredth of its time.
#define CHECK_INTERVAL (2 * SECOND)
#define CHECK_INTERVAL_MAX (60 * SECOND)

// Transaction markers take offsets too, so a search for a last message starts some way back.
enum { SEARCH_BACK = 8 };
// A fetch may bring a batch of megabytes, so it gets more time than other queries.
enum { FETCH_TIME_FACTOR = 15, RUNNING_TIMEOUT_MS = 3000 };

// The hash for a message that retention has deleted. Real hashes are odd, so any message that later
// appears at that offset shows a new topic.
#define HASH_OF_DELETED 2

const char *const on_replaced_topic_choices[] = {"fail", "earliest", "keep-offsets", NULL};

struct partition_query {
	struct continuity *continuity;
	struct partition *partition;
	bool confirmed; // one `checked` fingerprint has matched, so the others need no check
};

static rd_kafka_resp_err_t
compare_restored(struct kafka_client *client, int timeout_ms, void *answer) {
	struct partition_query *query = answer;
	struct partition *partition = query->partition;
	const struct partition_position *position = &partition->position;
	int fetch_ms = FETCH_TIME_FACTOR * timeout_ms;
	struct partition_range range = {partition->number};
	rd_kafka_resp_err_t code = fingerprint_compare(
		client, partition->number, position->last, fetch_ms, &partition->match);
	if (code == 0 && partition->match == FINGERPRINT_UNKNOWN && position->next > 0 &&
	    (code = client_find_range(client, timeout_ms, &range)) == 0 &&
	    position->next > range.end)
		partition->match = FINGERPRINT_DIFFERENT;
	if (code != 0 || query->confirmed || position->checked.offset == position->last.offset)
		return code;
	// If the topic was replaced just before the checkpoint, `last` is already from the new one.
	enum fingerprint_match older;
	code = fingerprint_compare(client, partition->number, position->checked, fetch_ms, &older);
	query->confirmed = older == FINGERPRINT_SAME;
	if (older == FINGERPRINT_DIFFERENT)
		partition->match = older;
	return code;
}

static rd_kafka_resp_err_t
take_fingerprint(struct kafka_client *client, int timeout_ms, void *answer) {
	struct partition *partition = answer;
	struct partition_position *position = &partition->position;
	struct partition_range range = {partition->number};
	rd_kafka_resp_err_t code = client_find_range(client, timeout_ms, &range);
	struct fingerprint found = {position->next - 1, HASH_OF_DELETED};
	if (code == 0 && range.first < position->next)
		code = fingerprint_fetch(
			client, partition->number,
			position->next -
				(int64_t)min_u64(SEARCH_BACK, position->next - range.first),
			FETCH_TIME_FACTOR * timeout_ms, &found);
	if (code == 0)
		position->last = found;
	return code;
}

static bool is_on_other_cluster(const struct continuity *continuity, const struct partition *of) {
	return of->position.cluster != 0 && continuity->cluster != 0 &&
		of->position.cluster != continuity->cluster;
}

static void
explain(const struct continuity *continuity, const struct partition *partition,
        struct weir_error *error) {
	const char *topic = rd_kafka_topic_name(continuity->client.topic);
	if (is_on_other_cluster(continuity, partition))
		weir_fail(
			error, "topic %s was read from another cluster than the one at %.256s",
			topic, weir_option_text(continuity->client.stage, "brokers"));
	else
		weir_fail(
			error,
			"topic %s was made anew or truncated: partition %d no longer has the "
			"messages that were read before offset %" PRId64,
			topic, partition->number, partition->position.next);
}

static int on_replaced(struct continuity *continuity, const struct partition *changed) {
	const struct weir_stage *stage = continuity->client.stage;
	enum on_replaced_topic choice = weir_option_integer(stage, "on-replaced-topic");
	struct weir_error cause;
	explain(continuity, changed, &cause);
	if (choice == REPLACED_FAIL)
		return weir_reject(
			continuity->client.error,
			"%s, so the saved offsets would skip or repeat messages. Start over with "
			"--fresh, or keep the state with -D stages.%s.on-replaced-topic=earliest, "
			"or =keep-offsets if the offsets are still right",
			cause.text, weir_stage_info(stage)->name);
	log_line(
		LOG_WARNING, "stage %s: %s; going on from %s", weir_stage_info(stage)->name,
		cause.text, choice == REPLACED_EARLIEST ? "its start" : "the saved offsets");
	for (size_t i = 0; i < continuity->partitions->count; i++) {
		struct partition *partition = continuity->partitions->all + i;
		struct partition_position *position = &partition->position;
		if (partition->match == FINGERPRINT_SAME)
			continue;
		*position = (struct partition_position){position->next, position->end};
		if (choice == REPLACED_EARLIEST)
			position->next = RD_KAFKA_OFFSET_BEGINNING;
	}
	return 0;
}

static int compare_all(struct continuity *continuity) {
	struct partitions *partitions = continuity->partitions;
	struct partition_query query = {continuity};
	const struct partition *changed = NULL;
	for (size_t i = 0; i < partitions->count; i++) {
		struct partition *partition = query.partition = partitions->all + i;
		int result = 0;
		if (is_on_other_cluster(continuity, partition) ||
		    partition->number >= continuity->partition_count)
			partition->match = FINGERPRINT_DIFFERENT;
		else
			result = client_retry(&continuity->client, compare_restored, &query);
		if (result != 0)
			return result;
		if (changed == NULL && partition->match == FINGERPRINT_DIFFERENT)
			changed = partition;
	}
	return changed != NULL ? on_replaced(continuity, changed) : 0;
}

static int complete_position(struct continuity *continuity, struct partition *partition) {
	struct partition_position *position = &partition->position;
	int result = 0;
	if (partition->number >= continuity->partition_count)
		*position = (struct partition_position){0, position->end == ENDLESS ? ENDLESS : 0};
	struct partition_range range = {partition->number};
	if (position->next == RD_KAFKA_OFFSET_BEGINNING &&
	    (result = client_retry(&continuity->client, client_find_range, &range)) == 0)
		position->next = range.first;
	if (result == 0 && position->last.hash == 0 && position->next > 0)
		result = client_retry(&continuity->client, take_fingerprint, partition);
	position->checked = position->last;
	position->cluster = continuity->cluster;
	return result;
}

int continuity_start(struct continuity *continuity) {
	struct partitions *partitions = continuity->partitions;
	int result = client_retry(
		&continuity->client, client_count_partitions, &continuity->partition_count);
	continuity->cluster = fingerprint_of_cluster(&continuity->client);
	if (result == 0 && weir_task_info(partitions->task)->run->restored != 0)
		result = compare_all(continuity);
	for (size_t i = 0; i < partitions->count && result == 0; i++)
		result = complete_position(continuity, partitions->all + i);
	continuity->due = clock_now() + CHECK_INTERVAL;
	return result;
}

// A topic is replaced as a whole, so the first partition that gives a clear answer decides.
static rd_kafka_resp_err_t
compare_running(struct kafka_client *client, int timeout_ms, void *answer) {
	struct partition_query *query = answer;
	struct partitions *partitions = query->continuity->partitions;
	size_t count = partitions->count;
	enum fingerprint_match match = FINGERPRINT_UNKNOWN;
	for (size_t i = 0; i < count && match == FINGERPRINT_UNKNOWN; i++) {
		struct partition *partition = partitions->all + query->continuity->turn++ % count;
		rd_kafka_resp_err_t code = fingerprint_compare(
			client, partition->number, partition->position.checked, timeout_ms, &match);
		if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
			return code;
		if (match == FINGERPRINT_DIFFERENT)
			query->partition = partition;
	}
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static int conclude(struct continuity *continuity, const struct partition *changed) {
	struct partitions *partitions = continuity->partitions;
	if (changed != NULL) {
		explain(continuity, changed, continuity->client.error);
		return -1;
	}
	for (size_t i = 0; i < partitions->count; i++) {
		struct partition_position *position = &partitions->all[i].position;
		position->checked = position->last;
	}
	return 0;
}

int continuity_check(struct continuity *continuity) {
	uint64_t start = clock_now();
	if (start < continuity->due)
		return 0;
	struct partition_query query = {continuity};
	rd_kafka_resp_err_t code = compare_running(&continuity->client, RUNNING_TIMEOUT_MS, &query);
	uint64_t now = clock_now();
	continuity->due = now + clamp_u64(100 * (now - start), CHECK_INTERVAL, CHECK_INTERVAL_MAX);
	// Without an answer the older fingerprints stay, for the next check or a restore.
	return code == RD_KAFKA_RESP_ERR_NO_ERROR ? conclude(continuity, query.partition) : 0;
}

static rd_kafka_resp_err_t
compare_at_end(struct kafka_client *client, int timeout_ms, void *answer) {
	rd_kafka_resp_err_t code = client_count_partitions(client, timeout_ms, &(int32_t){0});
	return code != 0 ? code : compare_running(client, FETCH_TIME_FACTOR * timeout_ms, answer);
}

int continuity_finish(struct continuity *continuity) {
	struct partition_query query = {continuity};
	int result = client_retry(&continuity->client, compare_at_end, &query);
	return result == 0 ? conclude(continuity, query.partition) : result;
}
