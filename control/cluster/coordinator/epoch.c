// Where an attempt starts from: nothing, the last checkpoint, or a savepoint.
//
// A node is restarted with the command that first started it, so --fresh and --from must not take
// effect a second time. The log names the savepoint that a run came from, and nodes that survived
// name the run that they were in.
//
// Choosing only reads. The log is not written until every node has accepted the choice, so a start
// that is refused leaves a running job of the same name alone.
#include "control/base/json.h"
#include "control/checkpoint/manifest.h"
#include "control/checkpoint/match.h"
#include "control/checkpoint/savepoint.h"
#include "control/cluster/coordinator/coordinator.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

// A running job may log a checkpoint, and prune the one before, between any two of our steps.
#define RACE_TRIES 16

static const char *run_field(const json_t *record, const char *key) {
	return text_at(json_object_get(record, "run"), key);
}

static json_t *new_record(
	const struct coordinator *coordinator, const char *run, const char *source_id,
	uint64_t epoch) {
	return json_pack(
		"{sssIs{sssssi}}", "job", controller_job(coordinator->controller)->name, "epoch",
		(json_int_t)epoch, "run", "id", run, "origin", source_id, "restarts", 0);
}

// ---- Choosing ----

static int
match(struct coordinator *coordinator, struct storage *storage, struct weir_error *error) {
	json_t *manifest = json_object_get(coordinator->record, "checkpoint");
	if (coordinator->record == NULL)
		return error_no_memory(error);
	if (!json_is_object(manifest))
		return 0;
	return match_checkpoint(
		controller_job(coordinator->controller), coordinator->facts, storage, manifest,
		error);
}

static int take_last_record(struct coordinator *coordinator, struct weir_error *error) {
	const struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	json_replace(&coordinator->record, json_copy(checkpoint_log->record));
	set_integer(coordinator->record, "epoch", integer_at(checkpoint_log->record, "epoch") + 1);
	return match(coordinator, checkpoint_log->storage, error);
}

static int resume(struct coordinator *coordinator, struct weir_error *error) {
	struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	for (int tries = 1;; tries++) {
		if (take_last_record(coordinator, error) < 0)
			return -1;
		if (true_at(checkpoint_log->record, "finished"))
			return 0;
		int result = checkpoint_log_check_files(
			checkpoint_log, json_object_get(checkpoint_log->record, "checkpoint"), true,
			error);
		if (result == 0)
			return 0;
		if (result != CHECKPOINT_LOG_FENCED || tries == RACE_TRIES)
			return error_prefix(error, "cannot restore the last checkpoint");
		if (checkpoint_log_load(checkpoint_log, error) < 0)
			return -1;
	}
}

// `savepoint` may be NULL.
static int start_anew(
	struct coordinator *coordinator, json_t *savepoint, const char *source_id,
	struct weir_error *error) {
	const struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	uint64_t epoch = max_u64(integer_at(checkpoint_log->record, "epoch"),
	                         integer_at(savepoint, "epoch")) +
		1;
	const char *run = savepoint != NULL ? run_field(savepoint, "id") : checkpoint_log->token;
	coordinator->new_run = true;
	coordinator->record = new_record(coordinator, run, source_id, epoch);
	if (savepoint != NULL &&
	    json_object_set(
		    coordinator->record, "checkpoint", json_object_get(savepoint, "checkpoint")) <
	            0)
		return error_no_memory(error);
	return match(coordinator, coordinator->source, error);
}

static int start_from(
	struct coordinator *coordinator, const char *path, bool afresh, struct weir_error *error) {
	json_t *savepoint = savepoint_open(path, &coordinator->source, error);
	if (savepoint == NULL)
		return -1;
	char source_id[64];
	snprintf(
		source_id, sizeof(source_id), "%.16s-%llu", text_at(savepoint, "token"),
		(unsigned long long)integer_at(json_object_get(savepoint, "checkpoint"), "id"));
	bool took_effect = !afresh &&
		strcmp(run_field(coordinator->checkpoint_log.record, "origin"), source_id) == 0;
	int result = took_effect ? resume(coordinator, error)
				 : start_anew(coordinator, savepoint, source_id, error);
	json_decref(savepoint);
	return result;
}

int epoch_choose(struct coordinator *coordinator, json_t *unused, struct weir_error *error) {
	(void)unused;
	const struct controller_options *options = &coordinator->controller->options;
	struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	if (checkpoint_log->storage == NULL)
		return start_anew(coordinator, NULL, "", error);
	if (checkpoint_log_load(checkpoint_log, error) < 0)
		return -1;
	const char *logged = run_field(checkpoint_log->record, "id");
	if (*logged != '\0' && strcmp(logged, coordinator->survivors_run) == 0)
		return resume(coordinator, error);
	if (options->from != NULL)
		return start_from(coordinator, options->from, options->fresh, error);
	if (*logged != '\0' && !options->fresh)
		return resume(coordinator, error);
	return start_anew(coordinator, NULL, "", error);
}

// ---- Claiming ----

// Logs the previous record again under the new epoch, which fences whoever wrote it.
static int fence(struct coordinator *coordinator, struct weir_error *error) {
	struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	json_t *record = checkpoint_log->record != NULL ? json_deep_copy(checkpoint_log->record)
							: json_object();
	set_integer(record, "epoch", integer_at(coordinator->record, "epoch"));
	if (!coordinator->new_run)
		add_integer(json_object_get(record, "run"), "restarts", 1);
	return checkpoint_log_append(checkpoint_log, record, error);
}

// Reads the log again after it has grown. The choice still holds if a running job has only logged
// checkpoints; if another start has come between, this gives CHECKPOINT_LOG_FENCED and keeps the
// error.
static int catch_up(struct coordinator *coordinator, struct weir_error *error) {
	struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	json_t *seen = json_incref(checkpoint_log->record);
	int result = checkpoint_log_load(checkpoint_log, error);
	if (result == 0 &&
	    (integer_at(seen, "epoch") != integer_at(checkpoint_log->record, "epoch") ||
	     !json_equal(
		     json_object_get(seen, "run"), json_object_get(checkpoint_log->record, "run"))))
		result = CHECKPOINT_LOG_FENCED;
	json_decref(seen);
	return result == 0 && !coordinator->new_run ? take_last_record(coordinator, error) : result;
}

static int take_over(struct coordinator *coordinator, struct weir_error *error) {
	for (int tries = 1;; tries++) {
		int result = fence(coordinator, error);
		if (result == 0)
			return checkpoint_log_check_exclusive(&coordinator->checkpoint_log, error);
		if (result != CHECKPOINT_LOG_FENCED || tries == RACE_TRIES ||
		    catch_up(coordinator, error) != 0)
			return -1;
		if (true_at(coordinator->record, "finished"))
			return 0;
	}
}

int epoch_save_facts(struct coordinator *coordinator, struct weir_error *error) {
	const json_t *record = coordinator->record;
	char *text = json_dumps(coordinator->facts, JSON_COMPACT);
	if (text == NULL || record == NULL) {
		free(text);
		return error_no_memory(error);
	}
	struct blob_name name = {run_field(record, "id"), integer_at(record, "epoch"), 0};
	struct blob_writer writer = blob_writer(coordinator->checkpoint_log.storage, name, "facts");
	int result = blob_append(&writer, (struct weir_bytes){text, strlen(text)}, error);
	json_t *blob = blob_finish(&writer, result, error);
	free(text);
	if (blob == NULL)
		return -1;
	json_replace(&coordinator->facts_blob, blob);
	return 0;
}

// This reads and checks every file of the savepoint, so it comes before the fence.
static int copy_savepoint(struct coordinator *coordinator, struct weir_error *error) {
	const json_t *record = coordinator->record;
	json_t *manifest = json_object_get(record, "checkpoint");
	if (!coordinator->new_run || manifest == NULL)
		return 0;
	struct blob_name name = {
		run_field(record, "id"), integer_at(record, "epoch"), integer_at(manifest, "id")};
	return manifest_copy(
		manifest, coordinator->source, coordinator->checkpoint_log.storage, name,
		coordinator->checkpoint_log.token, error);
}

// The first record of the log that the new run may prune. A run that comes back from one of its own
// savepoints supersedes its older records.
static uint64_t first_slot(const struct coordinator *coordinator) {
	const struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	return strcmp(run_field(checkpoint_log->record, "id"),
	              run_field(coordinator->record, "id")) == 0
		? integer_at(json_object_get(checkpoint_log->record, "run"), "first_slot")
		: checkpoint_log->slot;
}

int epoch_claim(struct coordinator *coordinator, json_t *unused, struct weir_error *error) {
	(void)unused;
	struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	struct storage *storage = checkpoint_log->storage;
	if (storage == NULL)
		return 0;
	if ((storage->ops->protect != NULL && storage->ops->protect(storage, error) < 0) ||
	    copy_savepoint(coordinator, error) < 0 || take_over(coordinator, error) < 0)
		return -1;
	if (true_at(coordinator->record, "finished"))
		return 0;
	if (coordinator->new_run)
		set_integer(
			json_object_get(coordinator->record, "run"), "first_slot",
			first_slot(coordinator));
	else
		json_replace(&coordinator->record, json_copy(checkpoint_log->record));
	return epoch_save_facts(coordinator, error);
}
