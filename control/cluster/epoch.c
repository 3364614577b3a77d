// Chooses where an attempt starts from (nothing, the last checkpoint or a savepoint), and claims
// its epoch: a number in the checkpoint log that fences the coordinators of all earlier attempts.
//
// A node is restarted with the command that first started it, so --fresh and --from must not take
// effect a second time. The log names the savepoint that a run came from, and nodes that survived
// name the run that they were in.
//
// Choosing only reads. The log is not written until every node has accepted the choice, so a start
// that is refused leaves a running job of the same name alone.
#include "control/base/json.h"
#include "control/checkpoint/match.h"
#include "control/checkpoint/savepoint.h"
#include "control/cluster/coordinator.h"
#include "control/cluster/restore_keyed.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

// A running job may log a checkpoint, and prune the one before, between any two of our steps.
#define RACE_TRIES 16

// ---- Choosing ----

static int
match(struct coordinator *coordinator, struct storage *storage, struct weir_error *error) {
	const struct manifest *manifest = &coordinator->record.checkpoint;
	if (manifest->id == 0)
		return 0;
	return match_checkpoint(job_of(coordinator), coordinator->facts, storage, manifest, error);
}

static int take_last_record(struct coordinator *coordinator, struct weir_error *error) {
	struct log_record record = coordinator->log.record;
	record.epoch++;
	if (record_set(&coordinator->record, &record, error) < 0)
		return -1;
	return match(coordinator, coordinator->log.storage, error);
}

static int resume(struct coordinator *coordinator, struct weir_error *error) {
	struct checkpoint_log *log = &coordinator->log;
	for (int tries = 1;; tries++) {
		if (take_last_record(coordinator, error) < 0)
			return -1;
		if (log->record.finished)
			return 0;
		int result = checkpoint_log_check_files(log, &log->record.checkpoint, true, error);
		if (result == 0)
			return 0;
		if (result != CHECKPOINT_LOG_FENCED || tries == RACE_TRIES)
			return error_prefix(error, "cannot restore the last checkpoint");
		if (checkpoint_log_load(log, error) < 0)
			return -1;
	}
}

// A zeroed `savepoint` starts a run from nothing.
static int start_anew(
	struct coordinator *coordinator, const struct log_record *savepoint,
	struct weir_error *error) {
	const struct checkpoint_log *log = &coordinator->log;
	struct log_record record = {
		job_of(coordinator)->name, max_u64(log->record.epoch, savepoint->epoch) + 1,
		.checkpoint = savepoint->checkpoint};
	memcpy(record.token, log->token, sizeof(record.token));
	memcpy(record.run.id, savepoint->checkpoint.id != 0 ? savepoint->run.id : log->token,
	       sizeof(record.run.id));
	memcpy(record.run.origin, savepoint->run.origin, sizeof(record.run.origin));
	coordinator->new_run = true;
	if (record_set(&coordinator->record, &record, error) < 0)
		return -1;
	return match(coordinator, coordinator->source, error);
}

static int start_from(
	struct coordinator *coordinator, const char *path, bool fresh, struct weir_error *error) {
	struct log_record savepoint = {0};
	int result = savepoint_open(path, &coordinator->source, &savepoint, error);
	char *name = savepoint.run.origin; // the origin of a run that starts from this savepoint
	snprintf(
		name, sizeof(savepoint.run.origin), "%s-%u", savepoint.token,
		savepoint.checkpoint.id);
	bool took_effect = !fresh && strcmp(coordinator->log.record.run.origin, name) == 0;
	if (result == 0)
		result = took_effect ? resume(coordinator, error)
				     : start_anew(coordinator, &savepoint, error);
	json_decref(savepoint.json);
	return result;
}

static int choose_record(struct coordinator *coordinator, struct weir_error *error) {
	const struct controller_options *options = &coordinator->controller->options;
	struct checkpoint_log *log = &coordinator->log;
	if (log->storage != NULL && checkpoint_log_load(log, error) < 0)
		return -1;
	const char *logged = log->record.run.id;
	if (*logged != '\0' && strcmp(logged, coordinator->survivors_run) == 0)
		return resume(coordinator, error);
	if (log->storage != NULL && options->from != NULL)
		return start_from(coordinator, options->from, options->fresh, error);
	if (*logged != '\0' && !options->fresh)
		return resume(coordinator, error);
	return start_anew(coordinator, &(struct log_record){0}, error);
}

int epoch_choose(struct coordinator *coordinator, struct weir_error *error) {
	const struct log_record *record = &coordinator->record;
	if (choose_record(coordinator, error) < 0)
		return -1;
	if (record->checkpoint.id == 0 || record->finished)
		return 0;
	return restore_check_rescaling(
		coordinator->controller->attempt.execution,
		coordinator->new_run ? coordinator->source : coordinator->log.storage,
		&record->checkpoint, error);
}

// ---- Claiming ----

// Logs the previous record again under the new epoch, which fences whoever wrote it.
static int fence(struct coordinator *coordinator, struct weir_error *error) {
	struct log_record record = coordinator->log.record;
	record.epoch = coordinator->record.epoch;
	record.run.restarts += !coordinator->new_run;
	return checkpoint_log_append(&coordinator->log, record, error);
}

// Reads the log again after it has grown. The choice still holds if a running job has only logged
// checkpoints. If another start has come between, this returns CHECKPOINT_LOG_FENCED and leaves the
// error as it is.
static int catch_up(struct coordinator *coordinator, struct weir_error *error) {
	struct checkpoint_log *log = &coordinator->log;
	const struct log_record seen = log->record;
	if (checkpoint_log_load(log, error) < 0)
		return -1;
	if (seen.epoch != log->record.epoch || strcmp(seen.run.id, log->record.run.id) != 0 ||
	    strcmp(seen.run.origin, log->record.run.origin) != 0 ||
	    seen.run.restarts != log->record.run.restarts)
		return CHECKPOINT_LOG_FENCED;
	return coordinator->new_run ? 0 : take_last_record(coordinator, error);
}

static int take_over(struct coordinator *coordinator, struct weir_error *error) {
	for (int tries = 1;; tries++) {
		int result = fence(coordinator, error);
		if (result == 0)
			return checkpoint_log_check_exclusive(&coordinator->log, error);
		if (result != CHECKPOINT_LOG_FENCED || tries == RACE_TRIES ||
		    catch_up(coordinator, error) != 0)
			return -1;
		if (coordinator->record.finished)
			return 0;
	}
}

int epoch_save_facts(struct coordinator *coordinator, struct weir_error *error) {
	char *text = json_dumps(coordinator->facts, JSON_COMPACT);
	if (text == NULL)
		return error_no_memory(error);
	struct blob_name name = {coordinator->record.run.id, coordinator->record.epoch, 0};
	struct blob_writer writer = blob_writer(coordinator->log.storage, name, "facts");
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
	const struct log_record *record = &coordinator->record;
	const struct blob_name name = {record->run.id, record->epoch, record->checkpoint.id};
	return manifest_copy(
		&record->checkpoint, coordinator->source, coordinator->log.storage, name,
		coordinator->log.token, error);
}

int epoch_claim(struct coordinator *coordinator, struct weir_error *error) {
	const struct checkpoint_log *log = &coordinator->log;
	struct log_record *record = &coordinator->record;
	struct storage *storage = log->storage;
	if (storage == NULL)
		return 0;
	if ((storage->ops->protect != NULL && storage->ops->protect(storage, error) < 0) ||
	    (coordinator->new_run && copy_savepoint(coordinator, error) < 0) ||
	    take_over(coordinator, error) < 0)
		return -1;
	if (record->finished)
		return 0;
	// A run that comes back from one of its own savepoints may also prune its older records.
	record->run.first_slot = strcmp(log->record.run.id, record->run.id) == 0
		? log->record.run.first_slot
		: log->slot;
	if (record_set(record, coordinator->new_run ? record : &log->record, error) < 0)
		return -1;
	return epoch_save_facts(coordinator, error);
}
