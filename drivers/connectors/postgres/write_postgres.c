#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/format/inputs.h"
#include "drivers/connectors/postgres/delivery.h"
#include "drivers/connectors/postgres/postgres.h"
#include "drivers/connectors/postgres/rows.h"
#include "drivers/connectors/spool/retry.h"
#include "drivers/host/clock.h"

#include <poll.h>
#include <string.h>

#define BATCH_SIZE_MAX MIB

struct writer {
	struct weir_task *task;
	struct session session;
	struct spool spool;
	struct delivery delivery;
	struct inputs inputs;
	uint64_t max_rows;
	uint64_t interval;
	uint64_t spool_size;

	struct buffer scratch;
	struct buffer batch;
	uint64_t batch_rows;
	uint64_t batch_due; // NEVER while it is empty
};

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	const char *fault = session_url_fault(weir_option_text(stage, "url"));
	if (fault != NULL)
		return weir_reject_option(stage, "url", error, "'url' cannot be used: %s", fault);
	weir_stage_limit_tasks(stage, weir_option_integer(stage, "connections"));
	return 0;
}

// Rows that were pending belong to the table of their time, also if the job now names another.
static int finish_restored(void *sink, struct spool *restored) {
	struct writer *writer = sink;
	bool moved = strcmp(restored->target, writer->spool.target) != 0;
	struct delivery delivery = {writer->task, &writer->session, restored, .restored = true};
	int result = delivery_open(&delivery);
	if (result == -1 && moved && writer->session.error->fault == WEIR_REJECTED) {
		// The old table has gone on from here, so it has these rows.
		*writer->session.error = (struct weir_error){0};
		result = 0;
	} else if (result == 0 && delivery.table.found != NULL) {
		result = delivery_commit(&delivery, weir_task_info(writer->task)->run->restored);
	} else if (result == 0 && moved) {
		log_line(
			LOG_WARNING, "table %s is gone, and its rows are not written again",
			restored->target);
	}
	delivery_free(&delivery);
	return result;
}

static int start(struct writer *writer, const struct weir_stage *stage) {
	const char *table = weir_option_text(stage, "table");
	int result = spool_start(&writer->spool, writer->task, table, finish_restored, writer);
	if (result == 0)
		result = delivery_open(&writer->delivery);
	if (result != 0 || writer->delivery.table.found != NULL)
		return result;
	return weir_reject(
		writer->session.error, "database %s has no table '%.256s'; create it first",
		PQdb(writer->session.connection), table);
}

// The columns are matched at once, so that a mistake shows before the first window closes.
static int take_columns(struct writer *writer) {
	struct buffer *names = &writer->spool.heading;
	struct weir_error *error = writer->session.error;
	if (names->size > 0)
		return 0;
	if (rows_name_columns(&writer->inputs.description, names, error) < 0)
		return -1;
	if (names->failed)
		return error_no_memory(error);
	return table_copy_statement(
		&writer->delivery.table, buffer_bytes(names), &writer->scratch, error);
}

// Holds the input back, or without checkpoints makes room.
static int mind_spool_size(struct writer *writer) {
	if (writer->spool.size < writer->spool_size)
		return 0;
	if (!weir_stage_info(weir_task_info(writer->task)->stage)->checkpoints)
		return delivery_unload(&writer->delivery);
	weir_await_commit(writer->session.endpoint);
	return 0;
}

static int end_batch(struct writer *writer, bool settle) {
	struct buffer *batch = &writer->batch;
	if (batch->failed || writer->scratch.failed)
		return error_no_memory(writer->session.error);
	if (batch->size > 0) {
		uint8_t *room = spool_add(&writer->spool, batch->size);
		if (room == NULL)
			return error_no_memory(writer->session.error);
		memcpy(room, batch->data, batch->size);
	}
	batch->size = writer->batch_rows = 0;
	writer->batch_due = NEVER;
	int result = delivery_copy_ahead(&writer->delivery, settle);
	return result == 0 ? mind_spool_size(writer) : result;
}

static int on_records(struct writer *writer, const struct weir_batch *records) {
	int result = inputs_admit(&writer->inputs, writer->task) < 0 ? -1 : take_columns(writer);
	for (uint32_t done = 0; result == 0 && done < records->count;) {
		uint32_t count =
			min_u64(records->count - done, writer->max_rows - writer->batch_rows);
		struct weir_batch slice = weir_batch_slice(records, done, count);
		rows_append(&writer->inputs.description, &slice, &writer->scratch, &writer->batch);
		done += count;
		writer->batch_rows += count;
		if (writer->batch_due == NEVER)
			writer->batch_due = clock_now() + writer->interval;
		if (writer->batch_rows == writer->max_rows ||
		    writer->batch.size >= min_u64(BATCH_SIZE_MAX, writer->spool_size))
			result = end_batch(writer, false);
	}
	return result;
}

static int on_event(struct writer *writer, const struct weir_event *event) {
	int result = 0;
	switch (event->kind) {
	case WEIR_RECORDS:
		return on_records(writer, &event->batch);
	case WEIR_DESCRIPTION:
		result = inputs_describe(
			&writer->inputs, writer->task, event->input, event->description);
		return result == 0 ? take_columns(writer) : result;
	case WEIR_BARRIER:
		result = end_batch(writer, true);
		return result == 0 ? spool_seal(&writer->spool, writer->task, event->checkpoint)
				   : result;
	case WEIR_COMMIT:
		result = delivery_commit(&writer->delivery, event->checkpoint);
		if (result == 0)
			result = delivery_copy_ahead(&writer->delivery, false);
		return result == 0 ? mind_spool_size(writer) : result;
	default:
		return 0;
	}
}

// The descriptor also becomes readable when the endpoint closes.
static int await_event(struct weir_endpoint *endpoint, uint64_t timeout) {
	struct pollfd events = {weir_endpoint_fd(endpoint), POLLIN};
	struct timespec span = clock_span(timeout);
	ppoll(&events, 1, &span, NULL);
	return 0;
}

static int receive(struct writer *writer) {
	struct weir_endpoint *endpoint = writer->session.endpoint;
	weir_set_blocking(endpoint, false);
	int result = 0;
	while (result == 0) {
		struct weir_event event;
		uint64_t now = clock_now();
		if (now >= writer->batch_due)
			result = end_batch(writer, true);
		else if ((result = weir_receive(endpoint, &event)) == 0)
			result = on_event(writer, &event);
		else if (result == WEIR_AGAIN)
			result = await_event(endpoint, writer->batch_due - now);
	}
	return result;
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct writer writer = {
		.task = task,
		.session = {endpoint, weir_task_error(task), weir_option_text(stage, "url")},
		.delivery = {task, &writer.session, &writer.spool},
		.max_rows = weir_option_integer(stage, "max-rows"),
		.interval = weir_option_integer(stage, "interval"),
		.spool_size = weir_option_integer(stage, "spool-size"),
		.batch_due = NEVER,
	};
	int result = start(&writer, stage);
	if (result == 0)
		result = receive(&writer);
	session_close(&writer.session);
	delivery_free(&writer.delivery);
	spool_free(&writer.spool);
	inputs_free(&writer.inputs);
	buffer_free(&writer.scratch);
	buffer_free(&writer.batch);
	return result == WEIR_CLOSED ? 0 : result;
}

static const struct weir_option options[] = {
	{"url", WEIR_TEXT, .required = true, .secret = true,
         .help = "postgresql://USER@HOST/DATABASE, or libpq's keywords"},
	// A savepoint may be restored into another table.
	{"table", WEIR_TEXT, .required = true, .tuning = true, .help = "TABLE or SCHEMA.TABLE"},
	{"max-rows", WEIR_INTEGER, "50000", .min = 1, .tuning = true, .help = "In one COPY"},
	{"interval", WEIR_DURATION, "1s", .tuning = true,
         .help = "The longest that a row waits for its COPY to fill"},
	MAX_RETRIES_OPTION,
	{"connections", WEIR_INTEGER, "8", .min = 1, .max = UINT16_MAX, .tuning = true,
         .help = "The most tasks that the stage runs, with one connection each"},
	SPOOL_SIZE_OPTION,
	{NULL},
};

const struct weir_operator write_postgres_operator = {
	.name = "write-postgres",
	.help = "Copies rows into a PostgreSQL table, exactly once",
	.options = options,
	.traits = WEIR_SINK | WEIR_COMMITS,
	.prepare = prepare,
	.run = run,
};
