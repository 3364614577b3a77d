#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/graph/stage.h"
#include "drivers/connectors/files/files.h"
#include "drivers/connectors/files/read/split.h"

#include <stdlib.h>

static int check_encoding(const struct weir_stage *stage, struct weir_error *error) {
	const char *encoding = weir_option_text(stage, "encoding");
	if (encoding == NULL)
		return 0;
	void *state = encoding_filter.open(encoding, error);
	if (state == NULL)
		return stage_blame_option(stage, "encoding", error);
	encoding_filter.close(state);
	return 0;
}

static int prepare_bytes(struct weir_stage *stage, struct weir_error *error) {
	static const char *const for_text[] = {"key",     "value",    "delimiter",
	                                       "decimal", "encoding", "quotes"};
	for (size_t i = 0; i < COUNT_OF(for_text); i++) {
		if (weir_option_given(stage, for_text[i]))
			return weir_reject_option(
				stage, for_text[i], error,
				"format 'bytes' carries its input unchanged, and takes no '%s'",
				for_text[i]);
	}
	weir_stage_add_traits(stage, WEIR_ONE_TASK | WEIR_ORDERED);
	return 0;
}

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	struct catalog *catalog = calloc(1, sizeof(*catalog));
	if (catalog == NULL)
		return error_no_memory(error);
	weir_stage_set_data(stage, catalog);
	struct parse_config *config = &catalog->config;
	config_start(config, stage);
	if (weir_option_given(stage, "quotes"))
		config->quoting =
			weir_option_integer(stage, "quotes") ? QUOTES_ALWAYS : QUOTES_NEVER;
	if (bad_records_prepare(stage, error) < 0)
		return -1;
	if (strcmp(weir_option_text(stage, "path"), "-") == 0)
		weir_stage_add_traits(stage, WEIR_ONE_TASK | WEIR_NO_REPLAY);
	if (config->format == FORMAT_BYTES)
		return prepare_bytes(stage, error);
	if (config_read_delimiter(config, stage, error) < 0)
		return -1;
	return check_encoding(stage, error);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	struct catalog *catalog = weir_stage_data(stage);
	if (catalog_build(catalog, stage, error) < 0)
		return -1;
	return config_encode_schema(
		&catalog->config, catalog->first_header, &stage->expected_output, error);
}

static void release(struct weir_stage *stage) {
	struct catalog *catalog = weir_stage_data(stage);
	if (catalog != NULL)
		catalog_free(catalog);
	free(catalog);
}

// The tasks that share one list of splits, round-robin: all tasks, or with `files: local` those of
// one node.
struct task_group {
	uint32_t size;
	uint32_t place; // of this task
};

static struct task_group group_of(const struct weir_task_info *task) {
	struct task_group group = {0};
	bool local = files_are_local(task->stage);
	uint32_t node = weir_stage_node(task->stage, task->index);
	for (uint32_t other = 0; other < weir_stage_info(task->stage)->parallelism; other++) {
		bool member = !local || weir_stage_node(task->stage, other) == node;
		group.size += member;
		group.place += member && other < task->index;
	}
	return group;
}

// The stage's rate is divided among the groups by their size, and within a group among the tasks
// that have splits.
static double
rate_of(const struct weir_stage *stage, const struct catalog *catalog, struct task_group group) {
	double group_rate = weir_option_number(stage, "rate") * group.size /
		weir_stage_info(stage)->parallelism;
	return group_rate / clamp_u64(catalog->split_count, 1, group.size);
}

static int by_id(const void *a, const void *b) {
	uint32_t left = ((const struct weir_entry *)a)->id;
	uint32_t right = ((const struct weir_entry *)b)->id;
	return (left > right) - (left < right);
}

// `saved` is sorted by id.
static int
read_splits(struct split_reader *reader, struct task_group group, const struct buffer *saved) {
	const struct weir_task_info *task = weir_task_info(reader->task);
	const struct catalog *catalog = reader->catalog;
	// A restore gives a position to task `id % parallelism`.
	uint64_t id = task->index;
	uint32_t turn = 0;
	for (size_t i = 0; i < catalog->listing.count; i++) {
		for (uint32_t index = 0; index < catalog->inputs[i].split_count; index++) {
			bool mine = turn == group.place;
			turn = turn + 1 < group.size ? turn + 1 : 0;
			if (!mine)
				continue;
			if (id > UINT32_MAX)
				return weir_fail(weir_task_error(reader->task), "too many splits");
			struct file_split split = {&catalog->inputs[i], index, id};
			id += weir_stage_info(task->stage)->parallelism;
			struct weir_entry *entry =
				bsearch(&(struct weir_entry){split.id}, saved->data,
			                saved->size / sizeof(*entry), sizeof(*entry), by_id);
			split.resumes = entry != NULL;
			struct weir_bytes position =
				split.resumes ? bad_records_position(entry->bytes) : text_of("");
			if (split.resumes &&
			    !bytes_read(&position, &split.position, sizeof(split.position)))
				return weir_fail(
					weir_task_error(reader->task),
					"a saved position is malformed");
			int result = split.position.offset == SPLIT_DONE
				? 0
				: split_read(reader, &split);
			if (result != 0)
				return result;
		}
	}
	return 0;
}

static int open_task(struct weir_task *task) {
	struct bad_records *bad_records = bad_records_open(task, 0);
	weir_task_set_data(task, bad_records);
	return bad_records != NULL ? 0 : -1;
}

static void close_task(struct weir_task *task) {
	bad_records_close(weir_task_data(task));
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	const struct weir_task_info *info = weir_task_info(task);
	const struct catalog *catalog = weir_stage_data(info->stage);
	const struct weir_entry *entries = NULL;
	size_t count = weir_restored(task, &entries);
	struct buffer saved = {0};
	buffer_append(&saved, entries, count * sizeof(*entries));
	struct split_reader *reader = calloc(1, sizeof(*reader));
	struct bad_records *bad_records = weir_task_data(task);
	int result = bad_records_start(bad_records, endpoint);
	if (reader == NULL || saved.failed) {
		result = error_no_memory(weir_task_error(task));
	} else if (result == 0 && catalog->listing.count > 0) {
		qsort(saved.data, count, sizeof(*entries), by_id);
		struct task_group group = group_of(info);
		reader->task = task;
		reader->catalog = catalog;
		reader->bad_records = bad_records;
		reader->skips = bad_records_are_skipped(info->stage);
		batcher_start(&reader->batcher, endpoint, rate_of(info->stage, catalog, group));
		struct weir_bytes schema = buffer_bytes(&info->stage->expected_output);
		if (schema.size > 0 &&
		    (catalog->config.format != FORMAT_CSV || !catalog->inputs[0].file.streamed))
			result = weir_send_description(endpoint, schema);
		if (result == 0)
			result = read_splits(reader, group, &saved);
	}
	free(reader);
	buffer_free(&saved);
	return bad_records_finish(bad_records, result);
}

static const char *const sharing[] = {"shared", "local", NULL};

static const struct weir_option options[] = {
	{"path", WEIR_PATH, .required = true, .help = "A file, a folder, a glob, or - for stdin"},
	{"format", WEIR_CHOICE, .choices = format_names,
         .help = "By default from the files' extension"},
	{"key", WEIR_TEXT, .help = "A column's name; for lines, a field number from 1"},
	{"value", WEIR_TEXT, .help = "As key; by default the whole row"},
	{"files", WEIR_CHOICE, "shared", sharing,
         .help = "shared: all nodes see the same files; local: each reads its own"},
	{"delimiter", WEIR_TEXT, .help = "One character, or tab; by default from the header"},
	{"quotes", WEIR_BOOLEAN,
         .help = "Whether quotes enclose CSV fields; by default yes, and with tabs as the file "
                 "shows"},
	{"decimal", WEIR_CHOICE, "auto", decimal_mark_names,
         .help = "The decimal mark of values that are summed"},
	{"encoding", WEIR_TEXT, .help = "As iconv names it; by default UTF-8"},
	{"split-size", WEIR_SIZE, "64 MiB", .min = KIB,
         .help = "A large file is shared among tasks in pieces of this size"},
	{"rate", WEIR_NUMBER, .min = 0.001, .tuning = true, .help = "Records a second, in total"},
	BAD_RECORDS_OPTIONS,
	{NULL},
};

const struct weir_operator read_file_operator = {
	.name = "read-file",
	.help = "Reads lines, CSV, JSON lines or bytes from files or stdin",
	.options = options,
	.traits = WEIR_SOURCE,
	.prepare = prepare,
	.inspect = inspect,
	.release = release,
	.admit = bad_records_admit,
	.succeed = bad_records_succeed,
	.open = open_task,
	.close = close_task,
	.run = run,
	.gauges = {BAD_RECORDS_GAUGE},
};
