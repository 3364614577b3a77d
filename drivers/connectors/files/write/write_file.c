#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/input_schema.h"
#include "drivers/connectors/files/files.h"
#include "drivers/connectors/files/write/render.h"
#include "drivers/connectors/files/write/standard_output.h"
#include "drivers/connectors/files/write/two_phase_commit.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WRITE_SIZE (256 * KIB)

// The stage's data. No task can tell that the whole result is empty, so `succeed` writes the header
// in that case.
struct known_header {
	pthread_mutex_t lock;
	struct buffer text;
};

struct file_writer {
	struct weir_task *task;
	struct weir_endpoint *endpoint;
	bool piped;
	struct standard_output output; // if piped
	struct parts parts;            // if not
	struct input_schema inputs;
	bool headed; // the current file has its header
	struct buffer unwritten;
};

static const char *path_of(const struct weir_stage *stage) {
	return weir_option_text(stage, "path");
}

static bool is_piped(const struct weir_stage *stage) {
	return strcmp(path_of(stage), "-") == 0;
}

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	weir_stage_add_traits(
		stage, is_piped(stage) ? WEIR_ONE_TASK | WEIR_NO_REPLAY : WEIR_COMMITS);
	struct known_header *header = calloc(1, sizeof(*header));
	if (header == NULL)
		return error_no_memory(error);
	*header = (struct known_header){PTHREAD_MUTEX_INITIALIZER};
	weir_stage_set_data(stage, header);
	return 0;
}

static void release(struct weir_stage *stage) {
	struct known_header *header = weir_stage_data(stage);
	if (header != NULL)
		buffer_free(&header->text);
	free(header);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	struct stat status;
	if (input_schema_inspect(stage, error) < 0)
		return -1;
	if (is_piped(stage))
		return 0;
	if (stat(path_of(stage), &status) == 0 ? S_ISDIR(status.st_mode) : errno != ENOTDIR)
		return 0;
	return weir_reject_option(
		stage, "path", error, "%s is not a folder; write-file writes a folder of parts",
		path_of(stage));
}

static int
admit(const struct weir_stage *stage, const struct weir_run *run, bool resumes,
      struct weir_error *error) {
	return is_piped(stage) ? 0 : folder_admit(path_of(stage), run, resumes, error);
}

static int
measure(const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
        struct weir_error *error) {
	return folder_measure(path_of(stage), run, amount, error);
}

static int open_task(struct weir_task *task) {
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct file_writer *writer = calloc(1, sizeof(*writer));
	if (writer == NULL)
		return error_no_memory(weir_task_error(task));
	weir_task_set_data(task, writer);
	writer->task = task;
	writer->piped = is_piped(stage);
	if (!writer->piped)
		return parts_open(&writer->parts, task, path_of(stage));
	standard_output_open(&writer->output);
	return 0;
}

static void close_task(struct weir_task *task) {
	struct file_writer *writer = weir_task_data(task);
	if (writer == NULL)
		return;
	if (writer->piped)
		standard_output_close(&writer->output);
	else
		parts_close(&writer->parts);
	input_schema_free(&writer->inputs);
	buffer_free(&writer->unwritten);
	free(writer);
}

static int flush(struct file_writer *writer) {
	struct weir_error *error = weir_task_error(writer->task);
	struct weir_bytes bytes = buffer_bytes(&writer->unwritten);
	if (writer->unwritten.failed)
		return error_no_memory(error);
	if (bytes.size == 0)
		return 0;
	writer->unwritten.size = 0;
	return writer->piped
		? standard_output_write(&writer->output, writer->endpoint, bytes, error)
		: parts_write(&writer->parts, bytes);
}

static void head(struct file_writer *writer) {
	if (!writer->headed)
		render_header(&writer->inputs.schema, &writer->unwritten);
	writer->headed = true;
}

static int on_description(struct file_writer *writer, const struct weir_event *event) {
	if (input_schema_add(
		    &writer->inputs, event->input, event->description,
		    weir_task_error(writer->task)) < 0)
		return -1;
	if (writer->piped) {
		head(writer);
		return 0;
	}
	struct known_header *header = weir_stage_data(weir_task_info(writer->task)->stage);
	pthread_mutex_lock(&header->lock);
	if (header->text.size == 0)
		render_header(&writer->inputs.schema, &header->text);
	bool failed = header->text.failed;
	pthread_mutex_unlock(&header->lock);
	return failed ? error_no_memory(weir_task_error(writer->task)) : 0;
}

static int on_records(struct file_writer *writer, const struct weir_batch *batch) {
	if (input_schema_require(&writer->inputs, writer->task) < 0)
		return -1;
	head(writer);
	render_records(&writer->inputs.schema, batch, &writer->unwritten);
	return writer->unwritten.size >= WRITE_SIZE ? flush(writer) : 0;
}

static int on_barrier(struct file_writer *writer, uint64_t checkpoint) {
	int result = flush(writer);
	if (result != 0 || writer->piped)
		return result;
	writer->headed = false;
	return parts_seal(&writer->parts, checkpoint, render_extension(&writer->inputs.schema));
}

static int on_event(struct file_writer *writer, const struct weir_event *event) {
	switch (event->kind) {
	case WEIR_RECORDS:
		return on_records(writer, &event->batch);
	case WEIR_DESCRIPTION:
		return on_description(writer, event);
	case WEIR_BARRIER:
		return on_barrier(writer, event->checkpoint);
	case WEIR_COMMIT:
		return writer->piped ? 0 : parts_commit(&writer->parts, event->checkpoint);
	case WEIR_LULL:
		return writer->piped ? flush(writer) : 0;
	}
	return 0;
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	struct file_writer *writer = weir_task_data(task);
	writer->endpoint = endpoint;
	int result = 0;
	// Only now has every task finished the commits that it restored.
	if (!writer->piped)
		result = folder_remove_stale(&writer->parts.folder);
	for (struct weir_event event; result == 0 && weir_receive(endpoint, &event) == 0;)
		result = on_event(writer, &event);
	return result == WEIR_CLOSED ? 0 : result;
}

static int
succeed(const struct weir_stage *stage, const struct weir_run *life, struct weir_error *error) {
	if (is_piped(stage))
		return 0;
	const struct weir_stage_info *info = weir_stage_info(stage);
	const struct known_header *header = weir_stage_data(stage);
	struct writer_id id = {life, info->index, 0};
	while (id.task + 1 < info->parallelism && !weir_stage_is_here(stage, id.task))
		id.task++;
	struct folder folder = {path_of(stage), id, error};
	int result = folder_open(&folder);
	if (result == 0)
		result = folder_succeed(&folder, buffer_bytes(&header->text));
	folder_close(&folder);
	return result;
}

static const struct weir_option options[] = {
	// A savepoint may be restored into a new folder.
	{.name = "path",
         .type = WEIR_PATH,
         .required = true,
         .tuning = true,
         .help = "A folder, or - for stdout"},
	{NULL},
};

const struct weir_operator write_file_operator = {
	.name = "write-file",
	.help = "Writes records to a folder, exactly once, or to stdout",
	.options = options,
	.traits = WEIR_SINK,
	.prepare = prepare,
	.inspect = inspect,
	.admit = admit,
	.succeed = succeed,
	.measure = measure,
	.release = release,
	.open = open_task,
	.close = close_task,
	.run = run,
};
