// Edits one of the checkpoints in tests/released, restores its job, and runs it to its end.
// The edited record gets a new checksum and an edited blob goes inline, so edits pass the hashes.
#include "control/base/json.h"
#include "control/checkpoint/checkpoint_log.h"
#include "control/checkpoint/manifest.h"
#include "control/checkpoint/match.h"
#include "control/cluster/restore.h"
#include "control/job/operators.h"
#include "dataplane/base/units.h"
#include "drivers/os/clock.h"
#include "tests/fuzz/edit.h"
#include "tests/fuzz/pair.h"

#include <limits.h>
#include <openssl/evp.h>
#include <sched.h>
#include <stdlib.h>

#define POOL_SIZE 2047
#define FRAME_MAX (10 * KIB)
// An edit may leave the job waiting for ever, such as for the rest of a record.
#define PATIENCE (2 * SECOND)

enum { EDIT_BLOB, EDIT_VALUE = 6, EDIT_FILE, EDIT_KINDS };

struct fixture {
	const char *name;
	struct plan *plan;
	struct checkpoint_log checkpoint_log;
};

static struct fixture fixtures[] = {
	{"memory"}, {"window"}, {"in_flight"}, {"drafts"}, {"generated"}};
static char scratch[] = "/tmp/weir-fuzz-XXXXXX";
static struct rte_mempool *pool;
static uint64_t now;

static void run_command(const char *verb, const char *argument) {
	char command[2 * PATH_MAX];
	snprintf(command, sizeof(command), "%s %s", verb, argument);
	if (system(command) != 0) // NOLINT(cert-env33-c)
		abort();
}

static void remove_scratch(void) {
	run_command("rm -r", scratch);
}

static void load_fixture(struct fixture *fixture) {
	char path[PATH_MAX];
	struct weir_error error;
	snprintf(path, sizeof(path), "%s/%s", scratch, fixture->name);
	run_command("'" SOURCE_DIR "/tests/released/unpack.sh'", path);
	snprintf(path, sizeof(path), "%s/%s/job.yaml", scratch, fixture->name);
	struct job *job =
		job_load(&(struct job_source){path, .operators = builtin_operators}, &error);
	if (job == NULL || job_inspect(job, 0, &error) < 0 ||
	    (fixture->plan = plan_new(job, &error)) == NULL ||
	    (fixture->checkpoint_log.storage = checkpoint_log_storage_open(job, &error)) == NULL ||
	    checkpoint_log_load(&fixture->checkpoint_log, &error) < 0)
		abort();
}

static void set_up(void) {
	pool = fuzz_pool_new(POOL_SIZE, FRAME_MAX);
	if (mkdtemp(scratch) == NULL)
		abort();
	atexit(remove_scratch);
	for (size_t i = 0; i < COUNT_OF(fixtures); i++)
		load_fixture(&fixtures[i]);
}

// ---- Edits ----

// Lists the blobs within `tree`, and all its arrays and objects that are not empty.
static void list_parts(json_t *tree, json_t *blobs, json_t *containers) {
	const char *key = NULL;
	size_t index = 0;
	json_t *branch = NULL;
	if (json_object_get(tree, "base64") != NULL || json_object_get(tree, "xxh3") != NULL)
		json_array_append(blobs, tree);
	if (json_object_size(tree) + json_array_size(tree) > 0)
		json_array_append(containers, tree);
	json_object_foreach (tree, key, branch)
		list_parts(branch, blobs, containers);
	json_array_foreach (tree, index, branch)
		list_parts(branch, blobs, containers);
}

static void edit_blob(struct storage *storage, json_t *blob, const struct fuzz_edit *edit) {
	struct buffer content = {0};
	if (blob_read(storage, blob, &content, &(struct weir_error){0}) == 0) {
		fuzz_edit_apply(edit, &content);
		char *text = malloc(2 * content.size + 8);
		EVP_EncodeBlock((uint8_t *)text, content.data, (int)content.size);
		json_object_clear(blob);
		set_integer(blob, "size", content.size);
		json_object_set_new(blob, "base64", json_string(text));
		free(text);
	}
	buffer_free(&content);
}

// Replaces an entry by the inserted JSON or number, or removes it if nothing is inserted.
static void edit_value(json_t *container, const struct fuzz_edit *edit) {
	json_t *value = json_loadb(edit->inserted.data, edit->inserted.size, JSON_DECODE_ANY, NULL);
	json_int_t number = 0;
	if (value == NULL && edit->inserted.size > 0) {
		memcpy(&number, edit->inserted.data, min_u64(edit->inserted.size, sizeof(number)));
		value = json_integer(number);
	}
	size_t index =
		edit->offset % max_u64(json_object_size(container) + json_array_size(container), 1);
	void *entry = json_object_iter(container);
	for (size_t i = 0; i < index; i++)
		entry = json_object_iter_next(container, entry);
	if (entry != NULL && value != NULL)
		json_object_iter_set_new(container, entry, value);
	else if (entry != NULL)
		json_object_del(container, json_object_iter_key(entry));
	else if (value != NULL)
		json_array_set_new(container, index, value);
	else
		json_array_remove(container, index);
}

// A storage that holds one record.
static struct buffer record_file;

static int keep_record(
	struct storage *storage, const char *name, struct weir_bytes bytes,
	struct weir_error *error) {
	(void)storage, (void)name, (void)error;
	record_file.size = 0;
	buffer_append(&record_file, bytes.data, bytes.size);
	return 0;
}

static int give_record(
	struct storage *storage, const char *name, struct buffer *into, struct weir_error *error) {
	(void)storage, (void)name, (void)error;
	buffer_append(into, record_file.data, record_file.size);
	return 0;
}

static int read_edited(
	const struct fixture *fixture, struct weir_bytes input, struct log_record *edited,
	struct weir_error *error) {
	static const struct storage_ops ops = {.claim = keep_record, .read = give_record};
	struct storage memory = {&ops, "memory"};
	json_t *record = json_pack(
		"{so}", "checkpoint",
		json_deep_copy(json_object_get(fixture->checkpoint_log.record.json, "checkpoint")));
	json_t *blobs = json_array();
	json_t *containers = json_array();
	list_parts(record, blobs, containers);
	struct fuzz_edit edit;
	for (struct weir_bytes rest = input; fuzz_edit_next(&rest, &edit);) {
		if (edit.kind % EDIT_KINDS < EDIT_VALUE)
			edit_blob(
				fixture->checkpoint_log.storage,
				json_array_get(blobs, edit.target % json_array_size(blobs)), &edit);
		else if (edit.kind % EDIT_KINDS == EDIT_VALUE)
			edit_value(
				json_array_get(
					containers, edit.target % json_array_size(containers)),
				&edit);
	}
	json_object_update_new(record, json_pack("{siss}", "epoch", 1, "token", ""));
	int result = record_write(&memory, "record", record, error);
	while (fuzz_edit_next(&input, &edit))
		if (edit.kind % EDIT_KINDS == EDIT_FILE)
			fuzz_edit_apply(&edit, &record_file);
	json_decref(containers);
	json_decref(blobs);
	json_decref(record);
	return result == 0 ? record_read(&memory, "record", edited, error) : result;
}

// ---- The restore ----

static uint64_t read_clock(struct env *env) {
	(void)env;
	return __atomic_add_fetch(&now, MICROSECOND, __ATOMIC_RELAXED);
}

static void draw(struct env *env, void *bytes, size_t size) {
	(void)env;
	memset(bytes, 1, size);
}

// Sinks would wait for a last checkpoint.
static bool has_drained(const struct execution *execution) {
	for (uint32_t i = 0; i < execution->task_count; i++)
		if (!(execution->tasks[i]->handle.info.stage->traits & WEIR_SINK) &&
		    !execution->tasks[i]->finished)
			return false;
	return true;
}

static int open_and_run(struct execution *execution, struct weir_error *error) {
	for (uint32_t i = 0; i < execution->task_count; i++) {
		if (task_open(execution->tasks[i]) < 0) {
			*error = execution->tasks[i]->handle.error;
			return -1;
		}
	}
	struct worker *worker = execution->workers[0];
	worker->orders.start = true;
	for (uint64_t until = clock_now() + PATIENCE;
	     worker->failed == NULL && !has_drained(execution) && clock_now() < until;) {
		execution_ring(execution);
		worker_step(worker);
		sched_yield(); // to the threads that read and write files
	}
	if (worker->failed == NULL)
		return 0;
	*error = worker->failed->handle.error;
	return -1;
}

static int
restore(const struct fixture *fixture, const struct manifest *manifest, struct weir_error *error) {
	struct env env = {read_clock, draw, read_clock};
	struct doorbell doorbells[2] = {0};
	const struct worker_resources resources = {pool, NULL, &doorbells[0]};
	const struct platform platform = {&env, &doorbells[1], &resources};
	struct storage *storage = fixture->checkpoint_log.storage;
	const struct log_record *record = &fixture->checkpoint_log.record;
	json_decref(manifest_files(manifest));
	const struct job *job = fixture->plan->job;
	json_t *facts = json_pack("{so}", job->nodes[0].name, facts_of_node(job, 0));
	int result = match_checkpoint(job, facts, storage, manifest, error);
	json_decref(facts);
	if (result < 0)
		return -1;
	struct execution *execution = execution_new(fixture->plan, 0, 0, false, &platform, error);
	execution->run = (struct weir_run){.epoch = record->epoch + 1, .restored = manifest->id};
	snprintf(execution->run.id, sizeof(execution->run.id), "%s", record->run.id);
	result = restore_execution(execution, storage, manifest, error) < 0
		? -1
		: open_and_run(execution, error);
	execution_free(execution);
	if (!rte_mempool_full(pool))
		abort();
	return result;
}

bool fuzz_checkpoint(struct weir_bytes input) {
	uint8_t choice = 0;
	if (pool == NULL)
		set_up();
	now = SECOND;
	bytes_read(&input, &choice, 1);
	const struct fixture *fixture = &fixtures[choice % COUNT_OF(fixtures)];
	struct weir_error error = {0};
	struct log_record record = {0};
	bool restored = read_edited(fixture, input, &record, &error) == 0 &&
		restore(fixture, &record.checkpoint, &error) == 0;
	if (!restored)
		fuzz_expect_explained(&error);
	json_decref(record.json);
	return restored;
}
