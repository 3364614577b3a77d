#include "dataplane/base/error.h"
#include "dataplane/format/inputs.h"
#include "drivers/connectors/files/write/render.h"
#include "drivers/connectors/kafka/courier.h"
#include "drivers/connectors/kafka/kafka.h"
#include "drivers/connectors/spool/retry.h"

#include <string.h>

enum guarantee { EXACTLY_ONCE, AT_LEAST_ONCE };

struct writer {
	struct weir_task *task;
	bool spools; // else it sends at once, through the courier's producer
	struct spool spool;
	struct courier courier;
	struct inputs inputs;
	struct buffer row;
};

static struct message message_of(struct writer *writer, const struct weir_batch *one) {
	const struct description *description = &writer->inputs.description;
	struct weir_record record = weir_batch_at(one, 0);
	struct message message = {.value = render_line(description, record)};
	if (record.key_size > 0 && description->content != CONTENT_KEY_LINES)
		message.key = (struct weir_bytes){record.key, record.key_size};
	if (description->content == CONTENT_PAIRS) {
		writer->row.size = 0;
		render_records(description, one, &writer->row);
		message.value = (struct weir_bytes){writer->row.data, writer->row.size - 1};
	}
	return message;
}

static void mind_spool_size(struct writer *writer) {
	const struct weir_stage *stage = weir_task_info(writer->task)->stage;
	if (writer->spool.size >= (uint64_t)weir_option_integer(stage, "spool-size"))
		weir_await_commit(writer->courier.producer.endpoint);
}

static int on_records(struct writer *writer, const struct weir_batch *batch) {
	int result = inputs_admit(&writer->inputs, writer->task);
	for (uint32_t i = 0; i < batch->count && result == 0; i++) {
		struct weir_batch one = weir_batch_slice(batch, i, 1);
		struct message message = message_of(writer, &one);
		if (writer->row.failed ||
		    (writer->spools && !courier_spool(&writer->spool, message)))
			return error_no_memory(weir_task_error(writer->task));
		if (!writer->spools)
			result = producer_send(&writer->courier.producer, message);
	}
	mind_spool_size(writer);
	return result;
}

static int on_event(struct writer *writer, const struct weir_event *event) {
	int result = 0;
	switch (event->kind) {
	case WEIR_RECORDS:
		return on_records(writer, &event->batch);
	case WEIR_DESCRIPTION:
		return inputs_describe(
			&writer->inputs, writer->task, event->input, event->description);
	case WEIR_BARRIER:
		return writer->spools ? spool_seal(&writer->spool, writer->task, event->checkpoint)
				      : producer_flush(&writer->courier.producer);
	case WEIR_COMMIT:
		result = courier_commit(&writer->courier, event->checkpoint);
		mind_spool_size(writer);
		return result;
	default:
		// Without barriers, nothing else would notice a lost message.
		if (!writer->spools &&
		    rd_kafka_poll(writer->courier.producer.client.handle, 0) > 0 &&
		    writer->courier.producer.client.undelivered != 0)
			return producer_fail(&writer->courier.producer, 0);
		return 0;
	}
}

// Messages that were pending belong to the topic of their time, also if the job now names another.
static int finish_restored(void *sink, struct spool *restored) {
	struct writer *writer = sink;
	struct weir_error *error = weir_task_error(writer->task);
	struct courier courier = writer->courier;
	courier.spool = restored;
	courier.restored = true;
	int result = courier_open(&courier);
	if (result == 0) {
		result = courier_commit(&courier, weir_task_info(writer->task)->run->restored);
	} else if (
		result == -1 && error->fault == WEIR_REJECTED &&
		strcmp(restored->target, writer->spool.target) != 0) {
		// The old topic has gone on from here, so it has these messages.
		*error = (struct weir_error){0};
		result = 0;
	}
	courier_close(&courier);
	return result;
}

static int start(struct writer *writer, const struct weir_stage *stage) {
	const char *topic = weir_option_text(stage, "topic");
	if (!writer->spools)
		return producer_open(&writer->courier.producer, stage, topic, NULL);
	int result = spool_start(&writer->spool, writer->task, topic, finish_restored, writer);
	return result == 0 ? courier_open(&writer->courier) : result;
}

// A new job finds a wrong address or topic before any record flows.
static int open_task(struct weir_task *task) {
	const struct weir_task_info *info = weir_task_info(task);
	if (info->run->restored != 0 || info->index != 0)
		return 0;
	struct producer probe = {.error = weir_task_error(task)};
	int result =
		producer_open(&probe, info->stage, weir_option_text(info->stage, "topic"), NULL);
	if (result == 0)
		result = client_insist(
			&probe.client, client_count_partitions, &(int32_t){0}, probe.error);
	client_close(&probe.client);
	return result;
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct writer writer = {
		.task = task,
		// Without checkpoints nothing is ever read twice.
		.spools = weir_stage_info(stage)->checkpoints &&
			weir_option_integer(stage, "guarantee") == EXACTLY_ONCE,
		.courier =
			{task,
	                 {.endpoint = endpoint, .error = weir_task_error(task)},
	                 &writer.spool},
	};
	int result = start(&writer, stage);
	for (struct weir_event event; result == 0 && weir_receive(endpoint, &event) == 0;)
		result = on_event(&writer, &event);
	courier_close(&writer.courier);
	spool_free(&writer.spool);
	inputs_free(&writer.inputs);
	buffer_free(&writer.row);
	return result == WEIR_CLOSED ? 0 : result;
}

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	if (weir_option_integer(stage, "guarantee") == EXACTLY_ONCE)
		weir_stage_add_traits(stage, WEIR_COMMITS);
	return client_check(stage, error);
}

static const char *const guarantees[] = {"exactly-once", "at-least-once", NULL};

static const struct weir_option options[] = {
	BROKERS_OPTION,
	// A savepoint may be restored into another topic.
	{"topic", WEIR_TEXT, .required = true, .tuning = true, .help = "Where the messages go"},
	PROPERTIES_OPTION,
	{"guarantee", WEIR_CHOICE, "exactly-once", guarantees,
         .help = "exactly-once sends in a transaction after each checkpoint; at-least-once, at "
                 "once"},
	MAX_RETRIES_OPTION,
	SPOOL_SIZE_OPTION,
	{NULL},
};

const struct weir_operator write_kafka_operator = {
	.name = "write-kafka",
	.help = "Writes each record as a message to a Kafka topic",
	.options = options,
	.traits = WEIR_SINK,
	.prepare = prepare,
	.open = open_task,
	.run = run,
};
