#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/format/inputs.h"
#include "dataplane/graph/stage.h"
#include "dataplane/operators/aggregate.h"
#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/postgres/earlier_output.h"
#include "drivers/connectors/postgres/loader.h"
#include "drivers/connectors/postgres/login.h"
#include "drivers/connectors/postgres/postgres.h"
#include "drivers/connectors/postgres/rows.h"
#include "drivers/os/clock.h"

#include <poll.h>
#include <string.h>

#define BATCH_SIZE_MAX MIB

enum empty_text { EMPTY_TEXT_KEEP, EMPTY_TEXT_NULL };

struct pg_writer {
	struct weir_task *task;
	struct pg_loader loader;
	struct inputs inputs;
	struct row_encoder encoder;
	uint64_t max_rows;
	uint64_t max_size;
	uint64_t interval;

	struct buffer batch;
	uint64_t batch_rows;
	uint64_t batch_due; // NEVER while it is empty
};

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	const char *fault = login_url_fault(weir_option_text(stage, "url"));
	if (fault != NULL)
		return weir_reject_option(stage, "url", error, "'url' cannot be used: %s", fault);
	stage->flags.reads_null_marks = true;
	weir_stage_limit_tasks(stage, weir_option_integer(stage, "connections"));
	return 0;
}

// Lets `weir check` refuse the input that the tasks would refuse, if it is known by now.
static int inspect_inputs(const struct weir_stage *stage, struct weir_error *error) {
	struct inputs inputs = {0};
	int result = inputs_expect(&inputs, stage, error);
	if (result >= 0 && inputs.description.content == CONTENT_BYTES)
		result = weir_reject_option(stage, NULL, error, NO_ROWS_FOR_TABLE);
	inputs_free(&inputs);
	return result;
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	const char *path = weir_option_text(stage, "password-file");
	if (inspect_inputs(stage, error) < 0)
		return -1;
	if (login_url_has_password(weir_option_text(stage, "url")))
		log_line(
			LOG_WARNING,
			"stage %s: 'url' holds a password, which is safer in 'password-file' or "
			"~/.pgpass",
			weir_stage_info(stage)->name);
	if (path == NULL || weir_stage_data(stage) != NULL)
		return 0;
	weir_stage_set_data(stage, login_read_password(path, error));
	return weir_stage_data(stage) != NULL ? 0 : -1;
}

static bool takes_only_totals(const struct weir_stage *stage) {
	const struct weir_stage_info *info = weir_stage_info(stage);
	for (uint32_t i = 0; i < info->input_count; i++) {
		const struct weir_stage *input = info->inputs[i].stage;
		const struct weir_operator *op = weir_stage_info(input)->op;
		if (op->traits & WEIR_PASSES ? !takes_only_totals(input)
		                             : op != &count_operator && op != &sum_operator)
			return false;
	}
	return true;
}

// The columns are matched at once, so that a mistake shows before the first window closes.
static int take_columns(struct pg_writer *writer) {
	struct buffer *names = &committer_log(&writer->loader.committer)->heading;
	struct weir_error *error = weir_task_error(writer->task);
	if (names->size > 0)
		return 0;
	if (rows_name_columns(&writer->inputs.description, names, error) < 0)
		return -1;
	if (names->failed)
		return error_no_memory(error);
	return table_match_columns(
		&writer->loader.table, buffer_bytes(names), &writer->encoder.scratch,
		&writer->encoder.types, error);
}

// Holds the input back, or without checkpoints makes room.
static int limit_log_size(struct pg_writer *writer) {
	bool full = committer_limit_size(&writer->loader.committer);
	return full && !weir_stage_info(weir_task_info(writer->task)->stage)->checkpoints
		? loader_unload(&writer->loader)
		: 0;
}

static int end_batch(struct pg_writer *writer, enum copy_wait wait) {
	struct buffer *batch = &writer->batch;
	if (batch->failed)
		return error_no_memory(weir_task_error(writer->task));
	if (batch->size > 0) {
		uint8_t *room = wal_add(
			committer_log(&writer->loader.committer), batch->size, writer->batch_rows);
		if (room == NULL)
			return error_no_memory(weir_task_error(writer->task));
		memcpy(room, batch->data, batch->size);
	}
	batch->size = writer->batch_rows = 0;
	writer->batch_due = NEVER;
	int result = loader_copy_ahead(&writer->loader, wait);
	return result == 0 ? limit_log_size(writer) : result;
}

static int on_records(struct pg_writer *writer, const struct weir_batch *records) {
	int result = inputs_admit(&writer->inputs, writer->task) < 0 ? -1 : take_columns(writer);
	for (uint32_t done = 0; result == 0 && done < records->count;) {
		uint32_t count =
			min_u64(records->count - done, writer->max_rows - writer->batch_rows);
		struct weir_batch slice = weir_batch_slice(records, done, count);
		rows_append(&writer->encoder, &writer->inputs.description, &slice, &writer->batch);
		done += count;
		writer->batch_rows += count;
		if (writer->batch_due == NEVER)
			writer->batch_due = clock_now() + writer->interval;
		if (writer->batch_rows == writer->max_rows ||
		    writer->batch.size >= writer->max_size)
			result = end_batch(writer, COPY_NO_WAIT);
	}
	return result;
}

static int on_event(struct pg_writer *writer, const struct weir_event *event) {
	struct committer *committer = &writer->loader.committer;
	int result = 0;
	switch (event->kind) {
	case WEIR_RECORDS:
		return on_records(writer, &event->batch);
	case WEIR_DESCRIPTION:
		result = inputs_describe(
			&writer->inputs, event->input, event->description,
			weir_task_error(writer->task));
		return result == 0 ? take_columns(writer) : result;
	case WEIR_BARRIER:
		result = end_batch(writer, COPY_AWAIT_CONSTRAINTS);
		return result == 0 ? committer_barrier(committer, event->checkpoint) : result;
	case WEIR_COMMIT:
		result = committer_commit(committer, event->checkpoint);
		if (result == 0)
			result = loader_copy_ahead(&writer->loader, COPY_NO_WAIT);
		return result == 0 ? limit_log_size(writer) : result;
	default:
		return 0;
	}
}

// The endpoint's descriptor also becomes readable when it closes. A server that hangs up may be
// failing over, so even an idle task then checks its marker.
static int await_event(struct pg_writer *writer, struct weir_endpoint *endpoint, uint64_t timeout) {
	struct pollfd fds[] = {
		{weir_endpoint_fd(endpoint), POLLIN},
		{PQsocket(writer->loader.session.connection), POLLRDHUP}};
	struct timespec span = clock_span(timeout);
	ppoll(fds, COUNT_OF(fds), &span, NULL);
	return fds[1].revents != 0 ? committer_verify(&writer->loader.committer) : 0;
}

static int receive(struct pg_writer *writer, struct weir_endpoint *endpoint) {
	weir_set_blocking(endpoint, false);
	int result = 0;
	while (result == 0) {
		struct weir_event event;
		uint64_t now = clock_now();
		if (now >= writer->batch_due)
			result = end_batch(writer, COPY_AWAIT_ANSWER);
		else if ((result = weir_receive(endpoint, &event)) == 0)
			result = on_event(writer, &event);
		else if (result == WEIR_AGAIN)
			result = await_event(writer, endpoint, writer->batch_due - now);
	}
	return result;
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct pg_writer writer = {
		.task = task,
		.encoder.empty_is_null =
			weir_option_integer(stage, "empty-text") == EMPTY_TEXT_NULL,
		.encoder.takes_totals = takes_only_totals(stage),
		.max_rows = weir_option_integer(stage, "max-rows"),
		.max_size = min_u64(BATCH_SIZE_MAX, weir_option_integer(stage, "spool-size")),
		.interval = weir_option_integer(stage, "interval"),
		.batch_due = NEVER,
	};
	loader_init(&writer.loader, task, endpoint);
	int result = committer_start(&writer.loader.committer);
	if (result == 0)
		result = receive(&writer, endpoint);
	loader_free(&writer.loader);
	inputs_free(&writer.inputs);
	buffer_free(&writer.encoder.types);
	buffer_free(&writer.encoder.scratch);
	buffer_free(&writer.batch);
	return result == WEIR_CLOSED ? 0 : result;
}

static const char *const empty_text_choices[] = {"keep", "to-null", NULL};

// A savepoint can be restored with any of these changed.
static const struct weir_option options[] = {
	{"url", WEIR_TEXT, .required = true, .secret = true,
         .help = "postgresql://USER@HOST/DATABASE, or libpq's keywords"},
	{"password-file", WEIR_PATH, .secret = true,
         .help = "A file with the password, which other users cannot read"},
	{"table", WEIR_TEXT, .required = true, .tuning = true, .help = "TABLE or SCHEMA.TABLE"},
	{"max-rows", WEIR_INTEGER, "50000", .min = 1, .tuning = true, .help = "In one COPY"},
	{"interval", WEIR_DURATION, "1s", .tuning = true,
         .help = "The longest that a row waits for its COPY to fill"},
	{"connections", WEIR_INTEGER, "8", .min = 1, .max = UINT16_MAX, .tuning = true,
         .help = "The most tasks that the stage runs, with one connection each"},
	{"on-error", WEIR_CHOICE, "fail", on_error_choices, .tuning = true,
         .help = "skip logs the rows that the server rejects, and goes on without them"},
	{"empty-text", WEIR_CHOICE, "keep", empty_text_choices, .tuning = true,
         .help = "to-null writes empty text as NULL in a text column too"},
	{"require-durable", WEIR_BOOLEAN, "true", .tuning = true,
         .help = "Refuse unlogged and foreign tables"},
	COMMITTER_OPTIONS,
	{NULL},
};

const struct weir_operator write_postgres_operator = {
	.name = "write-postgres",
	.help = "Copies rows into a PostgreSQL table, exactly once",
	.options = options,
	.traits = WEIR_SINK | WEIR_COMMITS,
	.prepare = prepare,
	.inspect = inspect,
	.release = stage_free_data,
	.run = run,
	.admit = earlier_output_admit,
	.measure = earlier_output_measure,
};
