#include "dataplane/base/error.h"
#include "dataplane/graph/stage.h"
#include "drivers/connectors/kafka/consumer.h"
#include "drivers/connectors/kafka/kafka.h"
#include "drivers/connectors/kafka/properties.h"

#include <stdlib.h>

enum { GAUGE_BAD_RECORDS = GAUGE_LAG + 1 };

struct read_kafka_stage {
	struct bad_records_stage bad; // must be first
	struct message_format format;
};

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	struct read_kafka_stage *own = calloc(1, sizeof(*own));
	if (own == NULL)
		return error_no_memory(error);
	weir_stage_set_data(stage, own);
	bool bounded = weir_option_integer(stage, "bounded");
	weir_stage_add_traits(stage, bounded ? 0 : WEIR_ENDLESS);
	stage->flags.checkpoints_at_start = strcmp(weir_option_text(stage, "start"), "latest") == 0;
	if (bounded && weir_option_integer(stage, "on-replaced-topic") == REPLACED_EARLIEST)
		return weir_reject_option(
			stage, "on-replaced-topic", error,
			"a bounded read cannot go on in a new topic, which has other ends; start "
			"over with --fresh");
	if (client_check(stage, error) < 0 || bad_records_prepare(stage, error) < 0)
		return -1;
	return message_format_prepare(&own->format, stage, error);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	struct read_kafka_stage *own = weir_stage_data(stage);
	if (properties_check(stage, true, error) < 0 || bad_records_inspect(stage, error) < 0)
		return -1;
	return message_format_inspect(&own->format, stage, error);
}

static void release(struct weir_stage *stage) {
	struct read_kafka_stage *own = weir_stage_data(stage);
	if (own == NULL)
		return;
	csv_header_free(&own->format.header);
	bad_records_release(&own->bad);
	free(own);
}

static int open_task(struct weir_task *task) {
	struct read_kafka_stage *own = weir_stage_data(weir_task_info(task)->stage);
	struct kafka_consumer *consumer = calloc(1, sizeof(*consumer));
	if (consumer == NULL)
		return error_no_memory(weir_task_error(task));
	weir_task_set_data(task, consumer);
	consumer->task = task;
	own->format.members.finished = 0;
	if (consumer_open(consumer) < 0)
		return -1;
	consumer->bad = bad_records_open(task, GAUGE_BAD_RECORDS);
	return consumer->bad != NULL ? 0 : -1;
}

static void close_task(struct weir_task *task) {
	struct kafka_consumer *consumer = weir_task_data(task);
	if (consumer == NULL)
		return;
	consumer_close(consumer);
	bad_records_close(consumer->bad);
	free(consumer);
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	struct read_kafka_stage *own = weir_stage_data(weir_task_info(task)->stage);
	struct kafka_consumer *consumer = weir_task_data(task);
	int result = bad_records_start(consumer->bad, endpoint);
	if (result == 0)
		result = consumer_run(consumer, &own->format, endpoint);
	return bad_records_finish(consumer->bad, result);
}

static const char *const starts[] = {"earliest", "latest", NULL};

static const struct weir_option options[] = {
	CLIENT_OPTIONS,
	{"topic", WEIR_TEXT, .required = true, .help = "It must exist"},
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
	{"values-only", WEIR_BOOLEAN, "false", .tuning = true,
         .help = "Let a text format drop keys and tombstones on the way to write-kafka"},
	{"on-replaced-topic", WEIR_CHOICE, "fail", on_replaced_topic_choices, .tuning = true,
         .help = "At a restore that finds the topic made anew, or on another cluster"},
	BAD_RECORDS_OPTIONS,
	{NULL},
};

const struct weir_operator read_kafka_operator = {
	.name = "read-kafka",
	.help = "Reads a Kafka topic, with its offsets in the checkpoint",
	.options = options,
	.traits = WEIR_SOURCE,
	.prepare = prepare,
	.inspect = inspect,
	.succeed = bad_records_succeed,
	.release = release,
	.open = open_task,
	.close = close_task,
	.run = run,
	.admit = bad_records_admit,
	.gauges = {[GAUGE_LAG] = "kafka_lag", [GAUGE_BAD_RECORDS] = BAD_RECORDS_GAUGE},
};
