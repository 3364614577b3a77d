#include "drivers/connectors/kafka/transactional_commit.h"

#include "dataplane/base/log.h"
#include "drivers/os/clock.h"

// Each librdkafka call blocks for about CALL_MS. It is repeated for up to RESUME_TIME, and after
// that the committer reconnects.
#define RESUME_TIME (30 * SECOND)
enum { CALL_MS = 1000 };

// A broker aborts a transaction that outlasts transaction.timeout.ms. So a checkpoint's output is
// split into transactions, whose size follows the speed of the last one.
#define SPLIT_SIZE_FIRST MIB
#define SPLIT_SIZE_MIN KIB
#define SPLIT_SIZE_MAX GIB
enum { TRANSACTIONS_PER_TIMEOUT = 6 };

// A call that can be resumed gives RD_KAFKA_RESP_ERR__TIMED_OUT.
typedef rd_kafka_resp_err_t transaction_call(struct transactional_producer *sink);

static rd_kafka_resp_err_t code_of(rd_kafka_error_t *error) {
	if (error == NULL)
		return RD_KAFKA_RESP_ERR_NO_ERROR;
	rd_kafka_resp_err_t code = rd_kafka_error_code(error);
	if (rd_kafka_error_is_retriable(error))
		code = RD_KAFKA_RESP_ERR__TIMED_OUT;
	else if (code == RD_KAFKA_RESP_ERR__TIMED_OUT)
		code = RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT;
	rd_kafka_error_destroy(error);
	return code;
}

static int complete(struct transactional_producer *sink, transaction_call *call) {
	uint64_t end = clock_now() + RESUME_TIME;
	rd_kafka_resp_err_t code;
	while ((code = call(sink)) == RD_KAFKA_RESP_ERR__TIMED_OUT && clock_now() < end)
		if (client_pause(&sink->group, 10 * MILLISECOND) != 0)
			return WEIR_CLOSED;
	return code == RD_KAFKA_RESP_ERR_NO_ERROR ? 0 : producer_fail(&sink->producer, code);
}

static rd_kafka_resp_err_t fence(struct transactional_producer *sink) {
	return code_of(rd_kafka_init_transactions(sink->producer.client.handle, CALL_MS));
}

static rd_kafka_resp_err_t fetch_marker(struct transactional_producer *sink) {
	return marker_fetch(&sink->group, 2 * CALL_MS, &sink->marker);
}

static rd_kafka_resp_err_t begin(struct transactional_producer *sink) {
	return code_of(rd_kafka_begin_transaction(sink->producer.client.handle));
}

static rd_kafka_resp_err_t send_marker(struct transactional_producer *sink) {
	return code_of(
		marker_send(&sink->producer.client, &sink->group, sink->marker, 2 * CALL_MS));
}

static rd_kafka_resp_err_t end(struct transactional_producer *sink) {
	return code_of(rd_kafka_commit_transaction(sink->producer.client.handle, CALL_MS));
}

// Opening the new producer fences any earlier one and ends its transaction. The marker then says
// whether that transaction was committed.
static int open_target(void *context, const struct write_ahead_log *log) {
	struct transactional_producer *sink = context;
	const struct weir_task_info *info = weir_task_info(sink->producer.task);
	struct weir_error *error = weir_task_error(sink->producer.task);
	const struct group_id id = marker_group_id(info->stage, info->run, log->writer);
	sink->producer.failure = RD_KAFKA_RESP_ERR_NO_ERROR;
	if (marker_open_group(&sink->group, info->stage, log->target, id.text, error) < 0)
		return -1;
	sink->group.endpoint = sink->producer.endpoint;
	int result = producer_open(&sink->producer, &sink->group, id.text);
	sink->producer.failure = sink->group.unanswered;
	if (sink->group.unanswered != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
		return result == 0 ? complete(sink, fence) : result;
	*error = (struct weir_error){0};
	return COMMIT_NO_TARGET;
}

static void close_target(void *context) {
	struct transactional_producer *sink = context;
	client_close(&sink->producer.client);
	client_close(&sink->group);
}

static enum commit_failure classify(void *context) {
	const struct transactional_producer *sink = context;
	switch (sink->producer.failure) {
	case RD_KAFKA_RESP_ERR_NO_ERROR: // the failure was not the library's
	case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
	case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_INVALID_RECORD:
	case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
	case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
	case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
	case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
	case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
		return COMMIT_FATAL;
	default:
		return COMMIT_RETRY;
	}
}

// Detects a recreated or truncated topic, whose end offsets have gone down. The marker alone would
// not show it: it is stored in another log, and a transaction that is open when the topic is
// deleted writes it again.
static bool topic_has_shrunk(struct transactional_producer *sink) {
	rd_kafka_topic_partition_list_t *ends = client_list(
		&sink->group, NULL, sink->producer.partition_count, RD_KAFKA_OFFSET_END);
	if (client_find_offsets(&sink->group, ends, CALL_MS) != RD_KAFKA_RESP_ERR_NO_ERROR) {
		rd_kafka_topic_partition_list_destroy(ends);
		return false;
	}
	bool shrunk = false;
	for (int i = 0; sink->ends != NULL && i < sink->ends->cnt; i++)
		shrunk |= i >= ends->cnt || ends->elems[i].offset < sink->ends->elems[i].offset;
	if (sink->ends != NULL)
		rd_kafka_topic_partition_list_destroy(sink->ends);
	sink->ends = ends;
	return shrunk;
}

static int
read_marker(void *context, const struct write_ahead_log *log, struct commit_marker *marker) {
	struct transactional_producer *sink = context;
	int result = complete(sink, fetch_marker);
	*marker = sink->marker;
	// One writer is enough to watch the whole topic.
	if (result == 0 && log == committer_log(&sink->committer) && log->writer == 0 &&
	    topic_has_shrunk(sink)) {
		log_line(
			LOG_WARNING,
			"topic %s was made anew or truncated, which voids its commit markers",
			log->target);
		*marker = (struct commit_marker){0};
	}
	return result;
}

static int send_items(struct producer *producer, struct weir_bytes items) {
	struct kafka_message message;
	int result = 0;
	for (struct weir_bytes item; result == 0 && wal_next_item(&items, &item);)
		result = message_from_item(&message, item)
			? producer_send(producer, &message)
			: weir_fail(
				  weir_task_error(producer->task), "a saved message is malformed");
	return result == 0 ? producer_flush(producer) : result;
}

static int transact(struct transactional_producer *sink, struct commit_request *request) {
	sink->marker = request->to;
	int result = complete(sink, begin);
	if (result != 0 || (result = send_items(&sink->producer, request->items)) != 0 ||
	    (result = complete(sink, send_marker)) != 0)
		return result;
	request->sent = true;
	return complete(sink, end);
}

static void adapt_split_size(struct transactional_producer *sink, size_t size, uint64_t time) {
	uint64_t aim = producer_number(&sink->producer, "transaction.timeout.ms") * MILLISECOND /
		TRANSACTIONS_PER_TIMEOUT;
	size_t *split_size = &sink->committer.split_size;
	if (time > aim && size > 0)
		*split_size = max_u64(size / (time / aim + 1), SPLIT_SIZE_MIN);
	else if (time < aim / 2 && size >= *split_size)
		*split_size = min_u64(2 * *split_size, SPLIT_SIZE_MAX);
}

static int commit(void *context, struct commit_request *request) {
	uint64_t start = clock_now();
	int result = transact(context, request);
	adapt_split_size(context, request->items.size, clock_now() - start);
	return result;
}

const struct commit_target topic_target = {
	.kind = "topic",
	.unit = "messages",
	.markers_expire = true,
	.open = open_target,
	.close = close_target,
	.classify = classify,
	.read_marker = read_marker,
	.commit = commit,
};

void transactions_init(
	struct transactional_producer *sink, struct weir_task *task,
	struct weir_endpoint *endpoint) {
	sink->committer = (struct committer){&topic_target, sink, task, endpoint, SPLIT_SIZE_FIRST};
	sink->producer = (struct producer){task, endpoint};
}

void transactions_free(struct transactional_producer *sink) {
	committer_free(&sink->committer);
	client_close(&sink->producer.client);
	if (sink->ends != NULL)
		rd_kafka_topic_partition_list_destroy(sink->ends);
}
