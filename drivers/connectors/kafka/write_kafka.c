#include "dataplane/base/error.h"
#include "dataplane/format/inputs.h"
#include "dataplane/graph/stage_flags.h"
#include "dataplane/record/trailer.h"
#include "drivers/connectors/files/write/render.h"
#include "drivers/connectors/kafka/earlier_output.h"
#include "drivers/connectors/kafka/kafka.h"
#include "drivers/connectors/kafka/properties.h"
#include "drivers/connectors/kafka/transactions.h"

struct kafka_writer {
	struct weir_task *task;
	bool transactional; // else it sends at once, and uses only the sink's producer
	struct transactional_producer sink;
	struct inputs inputs;
	bool has_trailers; // the records since the last description are copies of messages
	struct buffer row;
};

// Where a stream is known to have keys, an empty one is a key like any other.
static bool has_key(const struct description *description, struct weir_record record) {
	if (description->content == CONTENT_KEY_LINES)
		return false;
	return record.key_size > 0 ||
		(description->key_kind != KEY_NONE && description->content != CONTENT_OPAQUE);
}

static int to_message(
	struct kafka_writer *writer, const struct weir_batch *one, struct kafka_message *message) {
	const struct description *description = &writer->inputs.description;
	struct weir_record record = weir_batch_at(one, 0);
	if (writer->has_trailers)
		return message_from_record(message, record)
			? 0
			: weir_fail(weir_task_error(writer->task), "a copied message is malformed");
	*message = (struct kafka_message){.value = render_line(description, record)};
	if (has_key(description, record))
		message->key = (struct weir_bytes){record.key, record.key_size};
	if (description->content != CONTENT_PAIRS)
		return 0;
	writer->row.size = 0;
	render_records(description, one, &writer->row);
	message->value = (struct weir_bytes){writer->row.data, writer->row.size - 1};
	return writer->row.failed ? error_no_memory(weir_task_error(writer->task)) : 0;
}

static int write_message(struct kafka_writer *writer, const struct kafka_message *message) {
	if (producer_check(&writer->sink.producer, message) < 0)
		return -1;
	if (!writer->transactional)
		return producer_send(&writer->sink.producer, message);
	uint8_t *item =
		wal_add(committer_log(&writer->sink.committer), message_item_size(message), 1);
	if (item == NULL)
		return error_no_memory(weir_task_error(writer->task));
	message_to_item(message, item);
	return 0;
}

static int on_records(struct kafka_writer *writer, const struct weir_batch *batch) {
	int result = inputs_admit(&writer->inputs, writer->task);
	for (uint32_t i = 0; i < batch->count && result == 0; i++) {
		struct weir_batch one = weir_batch_slice(batch, i, 1);
		struct kafka_message message;
		if ((result = to_message(writer, &one, &message)) == 0)
			result = write_message(writer, &message);
	}
	committer_limit_size(&writer->sink.committer);
	return result;
}

static int on_event(struct kafka_writer *writer, const struct weir_event *event) {
	struct committer *committer = &writer->sink.committer;
	struct producer *producer = &writer->sink.producer;
	int result = 0;
	switch (event->kind) {
	case WEIR_RECORDS:
		return on_records(writer, &event->batch);
	case WEIR_DESCRIPTION:
		writer->has_trailers = bytes_equal(event->description, TRAILERS_DESCRIPTION);
		return inputs_describe(
			&writer->inputs, writer->task, event->input, event->description);
	case WEIR_BARRIER:
		return writer->transactional ? committer_barrier(committer, event->checkpoint)
					     : producer_flush(producer);
	case WEIR_COMMIT:
		if (writer->transactional &&
		    (result = committer_commit(committer, event->checkpoint)) == 0)
			committer_limit_size(committer);
		return result;
	default:
		// Without barriers, nothing else would notice a lost message.
		if (!writer->transactional && rd_kafka_poll(producer->client.handle, 0) > 0 &&
		    producer->client.undelivered != 0)
			return producer_fail(producer, 0);
		return 0;
	}
}

static int start_plain_producer(struct producer *producer) {
	struct client lookup;
	int result = client_open_lookup(
		&lookup, weir_task_info(producer->task)->stage, weir_task_error(producer->task));
	client_wait_for_brokers(&lookup, producer->endpoint);
	if (result == 0)
		result = producer_open(producer, &lookup, NULL);
	client_close(&lookup);
	return result;
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	struct kafka_writer writer = {task, is_transactional(weir_task_info(task)->stage)};
	transactions_init(&writer.sink, task, endpoint);
	int result = writer.transactional ? committer_start(&writer.sink.committer)
					  : start_plain_producer(&writer.sink.producer);
	for (struct weir_event event; result == 0 && weir_receive(endpoint, &event) == 0;)
		result = on_event(&writer, &event);
	transactions_free(&writer.sink);
	inputs_free(&writer.inputs);
	buffer_free(&writer.row);
	return result == WEIR_CLOSED ? 0 : result;
}

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	stage_flags(stage)->reads_trailers = true;
	if (weir_option_integer(stage, "guarantee") == EXACTLY_ONCE)
		weir_stage_add_traits(stage, WEIR_COMMITS);
	return client_check(stage, error);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	return inputs_inspect(stage, error) < 0 ? -1 : properties_check(stage, true, error);
}

static const char *const guarantees[] = {"exactly-once", "at-least-once", NULL};

static const struct weir_option options[] = {
	CLIENT_OPTIONS,
	// A savepoint may be restored into another topic.
	{"topic", WEIR_TEXT, .required = true, .tuning = true, .help = "It must exist"},
	{"guarantee", WEIR_CHOICE, "exactly-once", guarantees,
         .help = "exactly-once sends in a transaction after each checkpoint; at-least-once, at "
                 "once"},
	COMMITTER_OPTIONS,
	{NULL},
};

const struct weir_operator write_kafka_operator = {
	.name = "write-kafka",
	.help = "Writes each record as a message to a Kafka topic",
	.options = options,
	.traits = WEIR_SINK,
	.prepare = prepare,
	.inspect = inspect,
	.run = run,
	.admit = topic_admit,
	.measure = topic_measure,
};
