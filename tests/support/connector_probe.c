// Plays the runtime for one task of a connector, so that a test can put barriers, commits, crashes
// and restores exactly where it wants them. The linker's --wrap sends the task's calls here.
//
//   connector-probe JOB STAGE TASK EPOCH RESTORED STEP...
//
// Checkpoint N is the folder "saved/N", with a file for each entry. A sink's steps are row:TEXT,
// barrier:N, commit:N, crash, open-only and succeed. A source prints its values; its one step is
// "stop:MARKS", after which it saves its positions as checkpoint RESTORED + 1.
#include "control/job/job.h"
#include "control/job/operators.h"
#include "dataplane/format/schema.h"
#include "dataplane/format/text.h"

#include <dirent.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRIES_MAX = 1024, ENTRY_MAX = 4096 };

static char **steps; // those still to take

static struct {
	struct weir_run run;
	struct weir_task_info info;
	struct weir_error error;
	void *data;
	bool described;
	struct buffer description;
	struct weir_record record;
	uint64_t saving; // the checkpoint that entries go to
	uint64_t marks_left;
	struct weir_entry entries[ENTRIES_MAX];
	uint8_t entry_bytes[ENTRIES_MAX][ENTRY_MAX];
	size_t entry_count;
} probe = {.run.id = "00000000000000aa"};

// Declares and starts the stand-in for a function of weir.h.
#define STAND_IN(result, name, ...) \
	result stand_in_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	result stand_in_##name(__VA_ARGS__)
#define UNUSED __attribute__((unused))
#define TASK UNUSED const struct weir_task *task
#define ENDPOINT UNUSED struct weir_endpoint *endpoint

static void save(uint32_t id, struct weir_bytes bytes) {
	char path[64];
	mkdir("saved", 0777);
	snprintf(path, sizeof(path), "saved/%lu", probe.saving);
	mkdir(path, 0777);
	snprintf(path, sizeof(path), "saved/%lu/%u", probe.saving, id);
	FILE *file = fopen(path, "w");
	if (file == NULL || fwrite(bytes.data, bytes.size, 1, file) != 1 || fclose(file) != 0)
		err(3, "%s", path);
}

static void restore(uint32_t parallelism) {
	char path[300];
	snprintf(path, sizeof(path), "saved/%lu", probe.run.restored);
	DIR *folder = opendir(path);
	for (struct dirent *name; folder != NULL && (name = readdir(folder)) != NULL;) {
		uint32_t id = strtoul(name->d_name, NULL, 10);
		if (name->d_name[0] == '.' || id % parallelism != probe.info.index)
			continue;
		snprintf(path, sizeof(path), "saved/%lu/%s", probe.run.restored, name->d_name);
		FILE *file = fopen(path, "r");
		if (file == NULL || probe.entry_count == ENTRIES_MAX)
			err(3, "%s", path);
		uint8_t *bytes = probe.entry_bytes[probe.entry_count];
		probe.entries[probe.entry_count++] =
			(struct weir_entry){id, {bytes, fread(bytes, 1, ENTRY_MAX, file)}};
		fclose(file);
	}
	if (folder != NULL)
		closedir(folder);
}

static bool take_step(const char *verb, const char **argument) {
	if (*steps == NULL || strncmp(*steps, verb, strlen(verb)) != 0)
		return false;
	*argument = *steps++ + strlen(verb);
	return true;
}

STAND_IN(const struct weir_task_info *, weir_task_info, TASK) {
	return &probe.info;
}

STAND_IN(struct weir_error *, weir_task_error, TASK) {
	return &probe.error;
}

STAND_IN(void, weir_task_set_data, TASK, void *data) {
	probe.data = data;
}

STAND_IN(void *, weir_task_data, TASK) {
	return probe.data;
}

STAND_IN(void, weir_set_gauge, TASK, UNUSED uint32_t index, UNUSED uint64_t value) {
}

STAND_IN(int, weir_save, TASK, uint32_t id, struct weir_bytes bytes) {
	save(id, bytes);
	return 0;
}

STAND_IN(size_t, weir_restored, TASK, const struct weir_entry **entries) {
	*entries = probe.entries;
	return probe.entry_count;
}

STAND_IN(int, weir_send, ENDPOINT, const struct weir_batch *batch) {
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		fwrite(record.value, 1, record.value_size, stdout);
		putchar('\n');
	}
	return 0;
}

STAND_IN(int, weir_send_description, ENDPOINT, UNUSED struct weir_bytes description) {
	return 0;
}

STAND_IN(int, weir_mark, ENDPOINT, uint32_t split, struct weir_bytes position) {
	save(split, position);
	return --probe.marks_left == 0 ? WEIR_CLOSED : 0;
}

// Only regular files are read here, and those are always ready. A pause is reported, not taken.
STAND_IN(int, weir_wait, ENDPOINT, int fd, UNUSED short events, int64_t timeout) {
	if (fd < 0)
		fprintf(stderr, "pause %.0f\n", (double)timeout / 1e9);
	return 0;
}

STAND_IN(int, weir_receive, ENDPOINT, struct weir_event *event) {
	const char *text = NULL;
	if (!probe.described) {
		probe.described = true;
		schema_encode(
			&(struct schema){CONTENT_ROWS, KEY_NONE, text_of(""), text_of("n")},
			&probe.description);
		*event = (struct weir_event){
			WEIR_DESCRIPTION, .description = buffer_bytes(&probe.description)};
	} else if (take_step("row:", &text)) {
		probe.record = (struct weir_record){NULL, (const uint8_t *)text, 0, strlen(text)};
		*event = (struct weir_event){WEIR_RECORDS, {.records = &probe.record, .count = 1}};
	} else if (take_step("barrier:", &text)) {
		probe.saving = strtoull(text, NULL, 10);
		*event = (struct weir_event){WEIR_BARRIER, .checkpoint = probe.saving};
	} else if (take_step("commit:", &text)) {
		*event = (struct weir_event){WEIR_COMMIT, .checkpoint = strtoull(text, NULL, 10)};
	} else if (take_step("crash", &text)) {
		_exit(0);
	} else {
		return WEIR_CLOSED;
	}
	return 0;
}

static int play(const struct weir_stage *stage) {
	const struct weir_operator *op = stage->info.op;
	const char *text = NULL;
	restore(stage->info.parallelism);
	probe.saving = probe.run.restored + 1;
	if (take_step("stop:", &text)) {
		probe.marks_left = strtoull(text, NULL, 10);
		for (size_t i = 0; i < probe.entry_count; i++)
			save(probe.entries[i].id, probe.entries[i].bytes);
	}
	int result = op->open != NULL ? op->open(NULL) : 0;
	if (result == 0 && !take_step("open-only", &text))
		result = op->run(NULL, NULL);
	if (op->close != NULL)
		op->close(NULL);
	if (result == 0 && take_step("succeed", &text))
		result = op->succeed(stage, &probe.run, &probe.error);
	return result;
}

int main(int count, char **words) {
	if (count < 6)
		errx(3, "usage: connector-probe JOB STAGE TASK EPOCH RESTORED STEP...");
	struct job *job = job_load(
		&(struct job_source){.path = words[1], .operators = builtin_operators},
		&probe.error);
	if (job == NULL || job_inspect(job, EVERY_NODE, &probe.error) < 0)
		errx(probe.error.fault, "%s", probe.error.text);
	const struct weir_stage *stage = &job->stages[strtoul(words[2], NULL, 10)];
	probe.info = (struct weir_task_info){stage, &probe.run, strtoul(words[3], NULL, 10)};
	steps = words + 6;
	probe.run.epoch = strtoull(words[4], NULL, 10);
	probe.run.restored = strtoull(words[5], NULL, 10);
	if (play(stage) < 0)
		errx(probe.error.fault, "%s", probe.error.text);
	job_free(job);
	buffer_free(&probe.description);
	return 0;
}
