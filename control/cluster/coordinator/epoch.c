// Where an attempt starts from: nothing, the last checkpoint, or a savepoint.
//
// A node is restarted with the command that first started it, so --fresh and --from must not take
// effect a second time. The log names the savepoint that a run came from, and nodes that survived
// name the run that they were in.
#include "control/base/json.h"
#include "control/checkpoint/match.h"
#include "control/checkpoint/savepoint.h"
#include "control/cluster/coordinator/coordinator.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include "control/checkpoint/manifest.h"
#include <stdlib.h>

static const char *run_field(const json_t *record, const char *key) {
	return text_at(json_object_get(record, "run"), key);
}

static json_t *new_record(
	const struct coordinator *coordinator, const char *run, const char *source_id,
	uint64_t epoch) {
	return json_pack(
		"{sssIs{sssssisI}}", "job", member_job(coordinator->member)->name, "epoch",
		(json_int_t)epoch, "run", "id", run, "origin", source_id, "restarts", 0,
		"first_slot", (json_int_t)coordinator->ledger.slot);
}

// Logs the previous record again under a new epoch, which fences whoever wrote it.
static int
fence(struct coordinator *coordinator, uint64_t epoch, bool resumes, struct weir_error *error) {
	struct ledger *ledger = &coordinator->ledger;
	json_t *record = ledger->record != NULL ? json_deep_copy(ledger->record) : json_object();
	set_integer(record, "epoch", epoch);
	if (resumes)
		add_integer(json_object_get(record, "run"), "restarts", 1);
	if (ledger_append(ledger, record, error) != 0)
		return -1;
	return ledger_check_exclusive(ledger, error);
}

static int save_facts(struct coordinator *coordinator, struct weir_error *error) {
	const json_t *record = coordinator->record;
	char *text = json_dumps(coordinator->facts, JSON_COMPACT);
	if (text == NULL || record == NULL) {
		free(text);
		return error_no_memory(error);
	}
	struct blob_name name = {run_field(record, "id"), integer_at(record, "epoch"), 0};
	struct blob_writer writer = blob_writer(coordinator->ledger.storage, name, "facts");
	int result = blob_append(&writer, (struct weir_bytes){text, strlen(text)}, error);
	coordinator->facts_blob = blob_finish(&writer, result, error);
	free(text);
	return coordinator->facts_blob != NULL ? 0 : -1;
}

static int resume(struct coordinator *coordinator, struct weir_error *error) {
	struct ledger *ledger = &coordinator->ledger;
	json_t *manifest = json_object_get(ledger->record, "checkpoint");
	// Before the fence: a different job under this name must not end one that is running.
	if (json_is_object(manifest) &&
	    match_checkpoint(member_job(coordinator->member), 0, ledger->storage, manifest, error) <
	            0)
		return -1;
	bool finished = true_at(ledger->record, "finished");
	if (!finished &&
	    fence(coordinator, integer_at(ledger->record, "epoch") + 1, true, error) < 0)
		return -1;
	coordinator->record = json_copy(ledger->record);
	return finished ? 0 : save_facts(coordinator, error);
}

// `savepoint` and its storage may be NULL.
static int start_anew(
	struct coordinator *coordinator, json_t *savepoint, struct storage *source,
	const char *source_id, struct weir_error *error) {
	struct ledger *ledger = &coordinator->ledger;
	uint64_t epoch =
		max_u64(integer_at(ledger->record, "epoch"), integer_at(savepoint, "epoch")) + 1;
	if (fence(coordinator, epoch, false, error) < 0)
		return -1;
	const char *run = savepoint != NULL ? run_field(savepoint, "id") : ledger->token;
	coordinator->new_run = true;
	coordinator->record = new_record(coordinator, run, source_id, epoch);
	if (savepoint != NULL) {
		json_t *manifest = json_object_get(savepoint, "checkpoint");
		struct blob_name name = {run, epoch, integer_at(manifest, "id")};
		if (manifest_copy(manifest, source, ledger->storage, name, error) < 0)
			return -1;
		if (json_object_set(coordinator->record, "checkpoint", manifest) < 0)
			return error_no_memory(error);
		// The run's older records here are superseded with their files.
		if (strcmp(run_field(ledger->record, "id"), run) == 0)
			set_integer(
				json_object_get(coordinator->record, "run"), "first_slot",
				integer_at(json_object_get(ledger->record, "run"), "first_slot"));
	}
	return save_facts(coordinator, error);
}

static int start_from(
	struct coordinator *coordinator, const char *path, bool afresh, struct weir_error *error) {
	struct storage *source = NULL;
	json_t *savepoint = savepoint_open(path, &source, error);
	json_t *source_id = json_sprintf(
		"%s-%llu", text_at(savepoint, "token"),
		(unsigned long long)integer_at(json_object_get(savepoint, "checkpoint"), "id"));
	int result = -1;
	if (savepoint != NULL && source_id == NULL)
		error_no_memory(error);
	else if (
		savepoint != NULL && !afresh &&
		strcmp(run_field(coordinator->ledger.record, "origin"),
	               json_string_value(source_id)) == 0)
		result = resume(coordinator, error);
	else if (savepoint != NULL)
		result = start_anew(
			coordinator, savepoint, source, json_string_value(source_id), error);
	json_decref(source_id);
	json_decref(savepoint);
	if (source != NULL)
		source->ops->free(source);
	return result;
}

int epoch_claim(struct coordinator *coordinator, json_t *unused, struct weir_error *error) {
	(void)unused;
	const struct member_options *options = &coordinator->member->options;
	struct ledger *ledger = &coordinator->ledger;
	if (ledger->storage == NULL) {
		coordinator->record = new_record(coordinator, ledger->token, "", 1);
		return coordinator->record != NULL ? 0 : error_no_memory(error);
	}
	if (ledger_load(ledger, error) < 0)
		return -1;
	const char *logged = run_field(ledger->record, "id");
	if (*logged != '\0' && strcmp(logged, coordinator->survivors_run) == 0)
		return resume(coordinator, error);
	if (options->from != NULL)
		return start_from(coordinator, options->from, options->fresh, error);
	if (*logged != '\0' && !options->fresh)
		return resume(coordinator, error);
	return start_anew(coordinator, NULL, NULL, "", error);
}
