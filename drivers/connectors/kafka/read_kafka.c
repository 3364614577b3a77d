// Reads with librdkafka's simple consumer: weir assigns the partitions and keeps the offsets, so
// there is no group. While weir_mark waits the library's queue fills, and it stops fetching.
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/kafka/decoder.h"
#include "drivers/connectors/kafka/kafka.h"
#include "drivers/connectors/kafka/partitions.h"
#include "drivers/connectors/kafka/scout.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

// Between looks for new partitions.
#define IDLE_WAIT (200 * MILLISECOND)

struct reader {
	struct weir_task *task;
	struct weir_endpoint *endpoint;
	struct client client;
	rd_kafka_queue_t *queue;
	int doorbell; // an eventfd, rung when the queue stops being empty
	struct partitions partitions;
	size_t adopted;            // partitions
	size_t fetching;           // of those
	struct partition *in_hand; // it has moved since its last mark
	bool bounded;
	int64_t offset_sum;
	int64_t end_sum; // if bounded
	struct scout scout;
	struct decoder decoder;
};

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	struct layout *layout = calloc(1, sizeof(*layout));
	if (layout == NULL)
		return error_no_memory(error);
	weir_stage_set_data(stage, layout);
	weir_stage_add_traits(stage, weir_option_integer(stage, "bounded") ? 0 : WEIR_ENDLESS);
	return client_check(stage, error) < 0 ? -1 : layout_prepare(layout, stage, error);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	return layout_inspect(weir_stage_data(stage), stage, error);
}

static void release(struct weir_stage *stage) {
	struct layout *layout = weir_stage_data(stage);
	if (layout != NULL)
		csv_header_free(&layout->header);
	free(layout);
}

static const struct weir_pair defaults[] = {
	{"isolation.level", "read_committed"},
	{"check.crcs", "true"},
	{"queued.min.messages", "500000"},
	{"queued.max.messages.kbytes", "32768"},
	// Questions about offsets wait behind a fetch.
	{"fetch.wait.max.ms", "100"},
	{NULL},
};

static const struct weir_pair fixed[] = {
	{"auto.offset.reset", "error"},
	{"auto.commit.enable", "false"},
	{"enable.auto.offset.store", "false"},
	{"enable.partition.eof", "true"},
	{NULL},
};

static int open_task(struct weir_task *task) {
	static const uint64_t ring = 1;
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct weir_error *error = weir_task_error(task);
	struct reader *reader = calloc(1, sizeof(*reader));
	if (reader == NULL)
		return error_no_memory(error);
	weir_task_set_data(task, reader);
	reader->task = task;
	reader->bounded = weir_option_integer(stage, "bounded");
	if ((reader->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
		return weir_fail(error, "cannot make an eventfd: %s", strerror(errno));
	if (client_open(
		    &reader->client, stage, weir_option_text(stage, "topic"),
		    (struct client_role){RD_KAFKA_CONSUMER, defaults, fixed}, error) < 0)
		return -1;
	reader->queue = rd_kafka_queue_new(reader->client.handle);
	rd_kafka_queue_io_event_enable(reader->queue, reader->doorbell, &ring, sizeof(ring));
	return partitions_open(&reader->partitions, task, &reader->client);
}

static void stop_fetching(struct reader *reader, struct partition *partition) {
	if (!partition->fetching)
		return;
	rd_kafka_consume_stop(reader->client.topic, partition->number);
	partition->fetching = false;
	reader->fetching--;
}

static void close_task(struct weir_task *task) {
	struct reader *reader = weir_task_data(task);
	if (reader == NULL)
		return;
	scout_stop(&reader->scout);
	for (size_t i = 0; i < reader->adopted; i++)
		stop_fetching(reader, partitions_begin(&reader->partitions) + i);
	if (reader->queue != NULL)
		rd_kafka_queue_destroy(reader->queue);
	client_close(&reader->client);
	if (reader->doorbell >= 0)
		close(reader->doorbell);
	decoder_free(&reader->decoder);
	buffer_free(&reader->partitions.all);
	free(reader);
}

static void publish_progress(struct reader *reader) {
	if (reader->bounded)
		weir_set_gauge(reader->task, GAUGE_LAG, reader->end_sum - reader->offset_sum);
	else
		reader->scout.offset_sum = reader->offset_sum;
}

static int mark(struct reader *reader) {
	const struct partition *partition = reader->in_hand;
	if (partition == NULL)
		return 0;
	reader->in_hand = NULL;
	int result = decoder_flush(&reader->decoder);
	publish_progress(reader);
	struct weir_bytes position = {&partition->offsets, sizeof(partition->offsets)};
	return result == 0 ? weir_mark(reader->endpoint, partition->number, position) : result;
}

// Starts on the partitions that are new to the reader. Nothing may be in hand.
static int adopt(struct reader *reader) {
	if (partitions_extend(&reader->partitions, reader->scout.partition_count) < 0)
		return -1;
	for (; reader->adopted < partitions_count(&reader->partitions); reader->adopted++) {
		struct partition *partition =
			partitions_begin(&reader->partitions) + reader->adopted;
		const struct offsets *offsets = &partition->offsets;
		if (offsets->next >= offsets->end)
			continue;
		if (rd_kafka_consume_start_queue(
			    reader->client.topic, partition->number, offsets->next, reader->queue) <
		    0)
			return client_fail(
				&reader->client, rd_kafka_last_error(),
				weir_task_error(reader->task));
		partition->fetching = true;
		reader->fetching++;
		reader->offset_sum += offsets->next;
		reader->end_sum += reader->bounded ? offsets->end : 0;
		publish_progress(reader);
	}
	return 0;
}

// The library fetches again after a broker's error, but steps over data that it cannot decode.
static int on_error(struct reader *reader, const rd_kafka_message_t *message) {
	struct weir_error *error = weir_task_error(reader->task);
	switch (message->err) {
	case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
		return weir_fail(
			error,
			"the broker does not have this offset: its messages were deleted before "
			"they were read, or the topic was made anew (%s)",
			rd_kafka_message_errstr(message));
	case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
	case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
	case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
		break;
	default:
		if (message->err < RD_KAFKA_RESP_ERR__END &&
		    message->err != RD_KAFKA_RESP_ERR__TRANSPORT &&
		    message->err != RD_KAFKA_RESP_ERR__TIMED_OUT)
			break;
		log_line(LOG_WARNING, "Kafka: %s; trying again", rd_kafka_message_errstr(message));
		return 0;
	}
	return weir_fail(error, "%s", rd_kafka_message_errstr(message));
}

// Offsets have gaps, so a bounded read ends on the position and not on a last message.
static int
take(struct reader *reader, struct partition *partition, const rd_kafka_message_t *message) {
	struct offsets *offsets = &partition->offsets;
	bool is_data = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
	if (!is_data && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
		return on_error(reader, message);
	if (message->offset < offsets->next)
		return 0;
	int result = is_data && message->offset < offsets->end
		? decoder_add(&reader->decoder, message)
		: 0;
	int64_t next = (int64_t)min_u64(message->offset + is_data, offsets->end);
	reader->offset_sum += next - offsets->next;
	offsets->next = next;
	reader->in_hand = partition;
	if (next == offsets->end)
		stop_fetching(reader, partition);
	return result;
}

static int on_message(struct reader *reader, const rd_kafka_message_t *message) {
	struct partition *partition = reader->in_hand;
	if (partition == NULL || partition->number != message->partition ||
	    !decoder_has_room(&reader->decoder, message)) {
		int result = mark(reader);
		if (result != 0 || (result = adopt(reader)) != 0)
			return result;
		partition = partitions_find(&reader->partitions, message->partition);
	}
	if (partition == NULL)
		return on_error(reader, message);
	int64_t offset = message->err == 0 ? message->offset : partition->offsets.next;
	int result = partition->fetching ? take(reader, partition, message) : 0;
	if (result != -1)
		return result;
	return error_prefix(
		weir_task_error(reader->task), "topic %s, partition %d, offset %" PRId64,
		rd_kafka_topic_name(reader->client.topic), message->partition, offset);
}

static int rest(struct reader *reader) {
	int result = mark(reader);
	if (result == 0)
		result = weir_wait(reader->endpoint, reader->doorbell, POLLIN, IDLE_WAIT);
	eventfd_read(reader->doorbell, &(eventfd_t){0});
	rd_kafka_poll(reader->client.handle, 0);
	return result == 0 ? adopt(reader) : result;
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct reader *reader = weir_task_data(task);
	reader->endpoint = endpoint;
	int result = decoder_start(
		&reader->decoder, weir_stage_data(stage), endpoint,
		weir_option_number(stage, "rate") / weir_stage_info(stage)->parallelism,
		weir_task_error(task));
	if (result == 0)
		result = adopt(reader);
	if (result == 0 && !reader->bounded)
		result = scout_start(&reader->scout, task, &reader->client);
	while (result == 0 && (reader->fetching > 0 || !reader->bounded)) {
		rd_kafka_message_t *message = rd_kafka_consume_queue(reader->queue, 0);
		result = message != NULL ? on_message(reader, message) : rest(reader);
		if (message != NULL)
			rd_kafka_message_destroy(message);
	}
	if (result == 0)
		result = mark(reader);
	return result == WEIR_CLOSED ? 0 : result;
}

static const char *const starts[] = {"earliest", "latest", NULL};

static const struct weir_option options[] = {
	BROKERS_OPTION,
	{"topic", WEIR_TEXT, .required = true, .help = "It must exist"},
	PROPERTIES_OPTION,
	{"format", WEIR_CHOICE, "lines", format_names, .help = "Of the messages' values"},
	{"columns", WEIR_TEXT, .help = "For csv: the header row that messages lack"},
	{"key", WEIR_TEXT, .help = "A column or member; for lines, a field number from 1"},
	{"value", WEIR_TEXT, .help = "As key; by default the whole message"},
	{"delimiter", WEIR_TEXT, .help = "One character, or tab"},
	{"decimal", WEIR_CHOICE, "auto", decimal_mark_names, .help = "The mark in summed values"},
	{"start", WEIR_CHOICE, "earliest", starts, .help = "Where a new job begins"},
	{"bounded", WEIR_BOOLEAN, "false",
         .help = "End where the topic ended when the job was new"},
	{"rate", WEIR_NUMBER, .min = 0.001, .tuning = true, .help = "Records a second, at most"},
	{NULL},
};

const struct weir_operator read_kafka_operator = {
	.name = "read-kafka",
	.help = "Reads a Kafka topic, with its offsets in the checkpoint",
	.options = options,
	.traits = WEIR_SOURCE,
	.prepare = prepare,
	.inspect = inspect,
	.release = release,
	.open = open_task,
	.close = close_task,
	.run = run,
	.gauges = {[GAUGE_LAG] = "kafka_lag"},
};
