// The user's side of the matrix: sources, a keyed operator and sinks, written against weir.h alone.
//
//   matrix-program serve JOB NODE ROWS [STAGE=STYLE]...   runs a node, and serves these stages
//   matrix-program COMMAND...                             is weir with these operators
//
// The sources send ROWS rows, the same as make_inputs in pipelines.sh. While the file "hold"
// exists, they send only the first half, and slowly.
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir.h>

enum { SPLITS = 4, BATCH = 50, KEY_SIZE = 3, VALUE_SIZE = 8, ROW_SIZE = KEY_SIZE + VALUE_SIZE };
enum { BINARY_VALUE_SIZE = 16 }; // of generated records; the sinks leave such values out
enum { PAUSE_NS = 50000000, MAX_THREADS = 1024, MAX_KEY_TEXT = 64 };

// The first three say how a source sends, and the others how records are shown.
enum style { PACKED, LISTED, SINGLE, TEXT, HEX_KEYS, BYTES };

static const char *const styles[] = {"packed", "listed", "single", "text", "hex", "bytes", NULL};
static const struct weir_option options[] = {{"style", WEIR_CHOICE, "text", styles}, {NULL}};
static uint64_t row_count;

static enum style style_of(const struct weir_task *task) {
	return weir_option_integer(weir_task_info(task)->stage, "style");
}

// ---- Sources ----

// Split S has the rows S, S + SPLITS, and so on.
struct source {
	uint64_t next_row[SPLITS];
	uint32_t first_split, split_step;
	bool held;
	char packed[BATCH * ROW_SIZE + 1];
	struct weir_record records[BATCH];
};

static void source_start(struct source *source, const struct weir_task *task) {
	const struct weir_task_info *info = weir_task_info(task);
	source->first_split = info->index;
	source->split_step = weir_stage_info(info->stage)->parallelism;
	source->held = access("hold", F_OK) == 0;
	for (uint32_t split = 0; split < SPLITS; split++)
		source->next_row[split] = split;
	const struct weir_entry *entries = NULL;
	for (size_t i = weir_restored(task, &entries); i-- > 0;)
		memcpy(&source->next_row[entries[i].id], entries[i].bytes.data, sizeof(uint64_t));
}

// Lists the next rows of the task's split that is furthest behind. There are none at the end.
static struct weir_batch next_rows(struct source *source, uint32_t *split) {
	struct weir_batch batch = {source->records};
	*split = source->first_split;
	if (*split >= SPLITS)
		return batch;
	for (uint32_t other = *split; other < SPLITS; other += source->split_step)
		if (source->next_row[other] < source->next_row[*split])
			*split = other;
	const uint64_t end = source->held ? row_count / 2 : row_count;
	for (uint64_t row = source->next_row[*split]; row < end && batch.count < BATCH;
	     row += SPLITS) {
		char *text = source->packed + (size_t)batch.count * ROW_SIZE;
		sprintf(text, "k%02u%u", (unsigned)(row % 100),
		        10000000 + (uint32_t)(row % 90000000));
		source->records[batch.count++] = (struct weir_record){
			(uint8_t *)text, (uint8_t *)text + KEY_SIZE, KEY_SIZE, VALUE_SIZE};
	}
	return batch;
}

static struct weir_bytes position(const struct source *source, uint32_t split) {
	return (struct weir_bytes){&source->next_row[split], sizeof(uint64_t)};
}

static int send_batch(struct weir_endpoint *endpoint, struct weir_batch batch, enum style style) {
	if (style == PACKED)
		batch = (struct weir_batch){
			NULL, batch.records[0].key, batch.count, KEY_SIZE, ROW_SIZE};
	if (style != SINGLE)
		return weir_send(endpoint, &batch);
	int result = 0;
	for (uint32_t i = 0; result == 0 && i < batch.count; i++)
		result = weir_send_record(
			endpoint, batch.records[i].key, KEY_SIZE, batch.records[i].value,
			VALUE_SIZE);
	return result;
}

static int send_rows(struct weir_endpoint *endpoint, enum style style) {
	struct source source;
	source_start(&source, weir_endpoint_task(endpoint));
	int result = weir_send_columns(endpoint, "key", "value");
	while (result == 0) {
		uint32_t split = 0;
		const struct weir_batch batch = next_rows(&source, &split);
		if (batch.count == 0 && !source.held)
			break;
		if (batch.count > 0 && (result = send_batch(endpoint, batch, style)) == 0) {
			source.next_row[split] += (uint64_t)batch.count * SPLITS;
			result = weir_mark(endpoint, split, position(&source, split));
		}
		if (result == 0 && source.held)
			result = weir_wait(endpoint, -1, 0, PAUSE_NS);
	}
	return result;
}

static int run_source(struct weir_task *task, struct weir_endpoint *endpoint) {
	(void)task;
	return send_rows(endpoint, LISTED) == -1 ? -1 : 0;
}

static int open_source(struct weir_task *task) {
	struct source *source = malloc(sizeof(*source));
	if (source == NULL)
		return -1;
	source_start(source, task);
	weir_task_set_data(task, source);
	return 0;
}

static enum weir_step produce_rows(struct weir_task *task) {
	struct source *source = weir_task_data(task);
	uint32_t split = 0;
	const struct weir_batch batch = next_rows(source, &split);
	if (weir_describe_columns(task, "key", "value") != 0)
		return WEIR_STEP_FAILED;
	if (batch.count > 0)
		source->next_row[split] += (uint64_t)weir_emit(task, &batch) * SPLITS;
	if (!source->held)
		return batch.count > 0 ? WEIR_STEP_MORE : WEIR_STEP_DONE;
	weir_wake_at(task, weir_now(task) + PAUSE_NS);
	return WEIR_STEP_WAIT;
}

static int snapshot_source(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	const struct source *source = weir_task_data(task);
	for (uint32_t split = source->first_split; split < SPLITS; split += source->split_step)
		if (weir_save(task, split, position(source, split)) != 0)
			return -1;
	return 0;
}

static void close_source(struct weir_task *task) {
	free(weir_task_data(task));
}

// ---- A keyed operator, which numbers the records of each key from 1 ----

static uint32_t show_key(char *text, struct weir_record record, enum style style) {
	if (record.key_size * 2 + sizeof(":x") > MAX_KEY_TEXT)
		errx(1, "a key has %u bytes", record.key_size);
	if (style != HEX_KEYS)
		return sprintf(text, "%.*s", (int)record.key_size, record.key);
	for (size_t i = 0; i < record.key_size; i++)
		sprintf(text + 2 * i, "%02x", record.key[i]);
	return 2 * record.key_size;
}

static int number_records(struct weir_task *task, const struct weir_batch *batch, bool derived) {
	if (weir_describe_columns(task, "key", "value") != 0)
		return -1;
	for (uint32_t i = 0; i < batch->count; i++) {
		char key[MAX_KEY_TEXT], value[24];
		const uint32_t key_size = show_key(key, weir_batch_at(batch, i), style_of(task));
		memcpy(key + key_size, ":x", sizeof(":x"));
		const struct weir_record name = {(uint8_t *)key, .key_size = key_size + 2};
		const struct weir_batch lookup = derived ? (struct weir_batch){&name, .count = 1}
							 : weir_batch_slice(batch, i, 1);
		void *state = NULL;
		if (weir_state_lookup(task, &lookup, &state) != 1)
			return (int)i;
		uint64_t *seen = state;
		const struct weir_record numbered = {
			(uint8_t *)key, (uint8_t *)value, key_size,
			sprintf(value, "%" PRIu64, *seen + 1)};
		if (weir_emit(task, &(struct weir_batch){&numbered, .count = 1}) != 1)
			return (int)i;
		++*seen;
	}
	return (int)batch->count;
}

static int number_by_key(struct weir_task *task, const struct weir_batch *batch) {
	return number_records(task, batch, false);
}

static int number_by_derived_key(struct weir_task *task, const struct weir_batch *batch) {
	return number_records(task, batch, true);
}

// ---- Sinks, which keep all their text in checkpoints and write it to STAGE/TASK at the end ----

struct sink {
	FILE *stream;
	char *text;
	size_t size;
};

static struct sink *sink_new(const struct weir_task *task) {
	struct sink *sink = malloc(sizeof(*sink));
	if (sink == NULL || (sink->stream = open_memstream(&sink->text, &sink->size)) == NULL)
		err(1, "cannot make a sink");
	const struct weir_entry *entries = NULL;
	for (size_t i = weir_restored(task, &entries); i-- > 0;)
		fwrite(entries[i].bytes.data, 1, entries[i].bytes.size, sink->stream);
	return sink;
}

static void sink_add(struct sink *sink, const struct weir_batch *batch, enum style style) {
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct weir_record record = weir_batch_at(batch, i);
		char key[MAX_KEY_TEXT];
		show_key(key, record, style);
		if (style == HEX_KEYS && record.value_size == BINARY_VALUE_SIZE)
			fprintf(sink->stream, "%s\n", key);
		else
			fprintf(sink->stream, "%s%s%.*s%s", key, record.key_size > 0 ? "," : "",
			        (int)record.value_size, record.value, style == BYTES ? "" : "\n");
	}
}

static int sink_save(struct sink *sink, struct weir_task *task) {
	if (fflush(sink->stream) != 0)
		return -1;
	return weir_save(
		task, weir_task_info(task)->index, (struct weir_bytes){sink->text, sink->size});
}

static void sink_end(struct sink *sink, const struct weir_task *task) {
	const struct weir_task_info *info = weir_task_info(task);
	char path[300];
	snprintf(path, sizeof(path), "%s/%u", weir_stage_info(info->stage)->name, info->index);
	FILE *file = fopen(path, "we");
	if (file == NULL || fclose(sink->stream) != 0 ||
	    fwrite(sink->text, 1, sink->size, file) != sink->size || fclose(file) != 0)
		err(1, "%s", path);
	free(sink->text);
	free(sink);
}

static int open_sink(struct weir_task *task) {
	weir_task_set_data(task, sink_new(task));
	return 0;
}

static int process_sink(struct weir_task *task, const struct weir_batch *batch) {
	sink_add(weir_task_data(task), batch, style_of(task));
	return (int)batch->count;
}

static int snapshot_sink(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	return sink_save(weir_task_data(task), task);
}

static void close_sink(struct weir_task *task) {
	sink_end(weir_task_data(task), task);
}

static void receive_rows(struct weir_endpoint *endpoint, enum style style) {
	struct weir_task *task = weir_endpoint_task(endpoint);
	struct sink *sink = sink_new(task);
	struct weir_event event;
	while (weir_receive(endpoint, &event) == 0) {
		if (event.kind == WEIR_RECORDS)
			sink_add(sink, &event.batch, style);
		if (event.kind == WEIR_BARRIER && sink_save(sink, task) != 0)
			break;
	}
	sink_end(sink, task);
}

static const struct weir_operator *const operators[] = {
	&(const struct weir_operator){
		"produce-rows", .traits = WEIR_SOURCE, .open = open_source, .close = close_source,
		.produce = produce_rows, .snapshot = snapshot_source},
	&(const struct weir_operator){"send-rows", .traits = WEIR_SOURCE, .run = run_source},
	&(const struct weir_operator){
		"number", .options = options, .traits = WEIR_KEYED, .state_size = sizeof(uint64_t),
		.process = number_by_key},
	&(const struct weir_operator){
		"number-derived", .options = options, .traits = WEIR_KEYED,
		.state_size = sizeof(uint64_t), .process = number_by_derived_key},
	&(const struct weir_operator){
		"collect", .options = options, .traits = WEIR_SINK, .open = open_sink,
		.close = close_sink, .process = process_sink, .snapshot = snapshot_sink},
	NULL};

// ---- The program's own threads, one for each task of from-program and to-program ----

struct server {
	pthread_t thread;
	struct weir_job *job;
	const char *stage;
	uint32_t task;
	enum style style;
};

static void *serve_task(void *argument) {
	const struct server *server = argument;
	struct weir_endpoint *endpoint = NULL;
	struct weir_error error;
	while (weir_endpoint_open(
		       server->job, server->stage, server->task, -1, &endpoint, &error) == 0) {
		if (server->style >= TEXT)
			receive_rows(endpoint, server->style);
		else if (send_rows(endpoint, server->style) == 0)
			weir_finish(endpoint);
		weir_endpoint_close(endpoint);
	}
	return NULL;
}

static enum style style_named(const char *name) {
	for (enum style style = 0; styles[style] != NULL; style++)
		if (strcmp(styles[style], name) == 0)
			return style;
	errx(2, "there is no style %s", name);
}

// Returns how many threads it has started.
static size_t serve_stages(struct weir_job *job, char **stages, struct server *servers) {
	size_t count = 0;
	for (; *stages != NULL; stages++) {
		const char *name = strsep(stages, "=");
		const struct weir_stage *stage = weir_job_stage(job, name);
		for (uint32_t task = 0; task < weir_stage_info(stage)->parallelism; task++) {
			if (!weir_stage_is_here(stage, task))
				continue;
			if (count == MAX_THREADS)
				errx(2, "too many tasks");
			struct server *server = &servers[count++];
			*server = (struct server){0, job, name, task, style_named(*stages)};
			if (pthread_create(&server->thread, NULL, serve_task, server) != 0)
				errx(1, "cannot start a thread");
		}
	}
	return count;
}

static void show(void *context, enum weir_log_level level, const char *line) {
	if (level != WEIR_LOG_DETAIL)
		fprintf(context, "%s\n", line);
}

static void write_summary(const char *summary) {
	FILE *file = fopen("summary.json", "we");
	if (file == NULL || fputs(summary, file) < 0 || fclose(file) != 0)
		err(1, "summary.json");
}

int main(int argc, char **argv) {
	if (argc < 5 || strcmp(argv[1], "serve") != 0)
		return weir_main(argc, argv, operators);
	row_count = strtoull(argv[4], NULL, 10);
	weir_set_log(show, stderr);
	struct weir_error error;
	struct weir_job *job = weir_job_start(
		&(struct weir_job_config){
			argv[2], .node = *argv[3] != '\0' ? argv[3] : NULL, .operators = operators},
		&error);
	if (job == NULL)
		errx(error.fault, "%s", error.text);
	static struct server servers[MAX_THREADS];
	for (size_t i = serve_stages(job, argv + 5, servers); i-- > 0;)
		pthread_join(servers[i].thread, NULL);
	if (weir_job_wait(job, -1, &error) != 0)
		errx(error.fault, "%s", error.text);
	if (weir_job_summary(job) != NULL)
		write_summary(weir_job_summary(job));
	weir_job_free(job);
	return 0;
}
