#include "control/checkpoint/checkpoint_log.h"

#include "control/base/json.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include "control/checkpoint/manifest.h"
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

#define HEADING "weir-checkpoint %04u %016" PRIx64 "\n"
#define HEADING_SIZE 38
#define FORMAT_OFFSET 16
// A record may be pruned between a listing and its reading.
#define LOAD_TRIES 8

struct slot_name {
	char text[STORAGE_NAME_MAX];
};

static struct slot_name slot_name(uint64_t slot) {
	struct slot_name name;
	snprintf(name.text, sizeof(name.text), "log/%012" PRIu64, slot);
	return name;
}

struct storage *checkpoint_log_storage_open(const struct job *job, struct weir_error *error) {
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", job->settings.checkpoint.dir, job->name);
	return storage_open(path, error);
}

int record_write(
	struct storage *storage, const char *name, const json_t *record, struct weir_error *error) {
	char *body = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(15));
	char *text = NULL;
	int size = body != NULL ? asprintf(
					  &text, HEADING "%s", CHECKPOINT_FORMAT,
					  XXH3_64bits(body, strlen(body)), body)
				: -1;
	free(body);
	if (size < 0)
		return error_no_memory(error);
	int result = storage->ops->claim(storage, name, (struct weir_bytes){text, size}, error);
	free(text);
	return result;
}

static int parse_record(struct weir_bytes text, json_t **record, struct weir_error *error) {
	char heading[HEADING_SIZE + 1] = "";
	char wanted[HEADING_SIZE + 16];
	bytes_read(&text, heading, HEADING_SIZE);
	unsigned format = strtoul(heading + FORMAT_OFFSET, NULL, 10);
	snprintf(wanted, sizeof(wanted), HEADING, format, XXH3_64bits(text.data, text.size));
	if (strcmp(heading, wanted) != 0)
		return weir_fail(error, "it is truncated or altered");
	if (format < 1 || format > CHECKPOINT_FORMAT)
		return weir_fail(
			error,
			"it has format %u, and this weir reads formats 1 to %u; use the newer weir "
			"that wrote it",
			format, CHECKPOINT_FORMAT);
	*record = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
	return *record != NULL ? 0 : weir_fail(error, "it is not valid JSON");
}

int record_read(
	struct storage *storage, const char *name, json_t **record, struct weir_error *error) {
	struct buffer text = {0};
	int result = storage->ops->read(storage, name, &text, error);
	if (result == 0 && parse_record(buffer_bytes(&text), record, error) < 0)
		result = error_prefix(
			error, "cannot use checkpoint file %s/%s", storage->location, name);
	buffer_free(&text);
	return result;
}

// `*rest` is empty for a record, and not for a draft of one.
static uint64_t slot_of(const char *name, char **rest) {
	return strtoull(name + strlen("log/"), rest, 10);
}

static void note_slot(void *context, const char *name) {
	uint64_t *last = context;
	char *rest = NULL;
	uint64_t slot = slot_of(name, &rest);
	if (*rest == '\0')
		*last = max_u64(*last, slot);
}

// `*slot` may be 0 if no record comes after the slot `after`.
static int
last_slot(struct storage *storage, uint64_t after, uint64_t *slot, struct weir_error *error) {
	*slot = 0;
	return storage->ops->list(storage, "log", slot_name(after).text, note_slot, slot, error);
}

int checkpoint_log_load(struct checkpoint_log *checkpoint_log, struct weir_error *error) {
	int result = STORAGE_MISSING;
	json_replace(&checkpoint_log->record, NULL);
	for (int tries = 0; result == STORAGE_MISSING && tries < LOAD_TRIES; tries++) {
		result = last_slot(checkpoint_log->storage, 0, &checkpoint_log->slot, error);
		if (result == 0 && checkpoint_log->slot != 0)
			result = record_read(
				checkpoint_log->storage, slot_name(checkpoint_log->slot).text,
				&checkpoint_log->record, error);
	}
	return result == 0 ? 0 : -1;
}

// 1 if the slot holds a record with this token, else 0 or -1.
static int
is_marked(struct storage *storage, uint64_t slot, const char *token, struct weir_error *error) {
	json_t *record = NULL;
	int result = record_read(storage, slot_name(slot).text, &record, error);
	bool marked = result == 0 && text_at_is(record, "token", token);
	json_decref(record);
	return result < 0 ? -1 : marked;
}

static int fenced(const struct checkpoint_log *checkpoint_log, struct weir_error *error) {
	weir_fail(
		error, "another start of this job has taken over its checkpoints in %s",
		checkpoint_log->storage->location);
	return CHECKPOINT_LOG_FENCED;
}

// After a write to `slot` has succeeded. The slot may have been free only because a
// successor has pruned it. The last one never is.
static int check_still_last(
	const struct checkpoint_log *checkpoint_log, uint64_t slot, struct weir_error *error) {
	uint64_t last = 0;
	if (last_slot(checkpoint_log->storage, slot, &last, error) < 0)
		return -1;
	return last > slot ? fenced(checkpoint_log, error) : 0;
}

static int
append(struct checkpoint_log *checkpoint_log, const json_t *record, struct weir_error *error) {
	int result = 0;
	while ((result = record_write(
			checkpoint_log->storage, slot_name(checkpoint_log->slot + 1).text, record,
			error)) == STORAGE_TAKEN) {
		// It is our own if an earlier write reported failure and went through.
		int own = is_marked(
			checkpoint_log->storage, checkpoint_log->slot + 1, checkpoint_log->token,
			error);
		if (own <= 0)
			return own < 0 ? -1 : fenced(checkpoint_log, error);
		checkpoint_log->slot++;
	}
	if (result == 0)
		result = check_still_last(checkpoint_log, checkpoint_log->slot + 1, error);
	checkpoint_log->slot += result == 0;
	return result;
}

int checkpoint_log_append(
	struct checkpoint_log *checkpoint_log, json_t *record, struct weir_error *error) {
	int result = json_object_set_new(record, "token", json_string(checkpoint_log->token)) < 0
		? error_no_memory(error)
		: append(checkpoint_log, record, error);
	if (result == 0) {
		json_replace(&checkpoint_log->record, json_incref(record));
		checkpoint_log->record_slot = checkpoint_log->slot;
	}
	json_decref(record);
	return result;
}

// Whether the log is known to have grown by a record of another coordinator.
static bool has_successor(const struct checkpoint_log *checkpoint_log) {
	struct weir_error ignored;
	uint64_t last = 0;
	return last_slot(checkpoint_log->storage, checkpoint_log->slot, &last, &ignored) == 0 &&
		last > checkpoint_log->slot &&
		is_marked(checkpoint_log->storage, last, checkpoint_log->token, &ignored) == 0;
}

int checkpoint_log_check_exclusive(
	const struct checkpoint_log *checkpoint_log, struct weir_error *error) {
	int result = record_write(
		checkpoint_log->storage, slot_name(checkpoint_log->slot).text,
		checkpoint_log->record, error);
	if (result == 0 && check_still_last(checkpoint_log, checkpoint_log->slot, error) == 0)
		return weir_reject(
			error, "%s lets a file be created twice, so it cannot hold checkpoints",
			checkpoint_log->storage->location);
	return result == STORAGE_TAKEN ? 0 : -1;
}

// 1 if the log reaches the slot, else 0 or -1.
static int reaches(struct storage *storage, uint64_t slot, struct weir_error *error) {
	uint64_t last = 0;
	return last_slot(storage, slot - 1, &last, error) < 0 ? -1 : last >= slot;
}

int checkpoint_log_check_shared(
	struct storage *storage, uint64_t slot, const char *token, struct weir_error *error) {
	// This node may have looked for the log while it waited, before there was one.
	if (storage->ops->size != NULL)
		storage->ops->size(storage, slot_name(slot).text, &(uint64_t){0}, error);
	int marked = token != NULL ? is_marked(storage, slot, token, error)
				   : reaches(storage, slot, error);
	if (marked == 0)
		return weir_reject(
			error,
			"checkpoint.dir must be a folder that every node sees, but %s here lacks "
			"what the first node wrote to it",
			storage->location);
	return marked < 0 ? -1 : 0;
}

// The older checkpoints to keep once another has completed, `count` with that one.
static json_t *retained(const struct checkpoint_log *checkpoint_log, size_t count) {
	json_t *previous = json_object_get(checkpoint_log->record, "checkpoint");
	json_t *older = json_array();
	json_array_extend(older, json_object_get(checkpoint_log->record, "retained"));
	if (json_is_object(previous))
		json_array_append_new(
			older,
			json_pack(
				"{sIsIso}", "id", (json_int_t)integer_at(previous, "id"), "slot",
				(json_int_t)checkpoint_log->record_slot, "files",
				manifest_files(previous)));
	while (json_array_size(older) >= count)
		json_array_remove(older, 0);
	return older;
}

json_t *checkpoint_log_next_record(
	const struct checkpoint_log *checkpoint_log, json_t *manifest, json_t *history,
	size_t retained_count) {
	json_t *record = json_copy(checkpoint_log->record);
	json_t *news = json_pack(
		"{sososo}", "checkpoint", manifest, "retained",
		retained(checkpoint_log, retained_count), "history", history);
	if (json_object_update_new(record, news) < 0)
		json_replace(&record, NULL);
	return record;
}

static void note_file(void *listing, const char *name) {
	json_object_set_new(listing, name, json_null());
}

static int list_files(struct checkpoint_log *checkpoint_log, struct weir_error *error) {
	json_replace(&checkpoint_log->listing, json_object());
	return checkpoint_log->storage->ops->list(
		checkpoint_log->storage, "data", NULL, note_file, checkpoint_log->listing, error);
}

struct file_check {
	struct checkpoint_log *checkpoint_log;
	bool compares_sizes;
	bool damaged;
	struct weir_error *error;
};

static int check_file(void *context, json_t *reference) {
	struct file_check *check = context;
	struct checkpoint_log *checkpoint_log = check->checkpoint_log;
	if (checkpoint_log->listing == NULL && list_files(checkpoint_log, check->error) < 0)
		return -1;
	if (!check->compares_sizes &&
	    json_object_get(checkpoint_log->listing, text_at(reference, "file")) != NULL)
		return 0;
	check->damaged = blob_check(checkpoint_log->storage, reference, check->error) < 0;
	return check->damaged ? -1 : 0;
}

int checkpoint_log_check_files(
	struct checkpoint_log *checkpoint_log, json_t *manifest, bool thorough,
	struct weir_error *error) {
	struct file_check check = {
		checkpoint_log, thorough && checkpoint_log->storage->ops->size != NULL,
		.error = error};
	json_replace(&checkpoint_log->listing, NULL);
	int result = blob_each_file(manifest, check_file, &check);
	if (!check.damaged)
		return result;
	// A successor prunes the files that it no longer needs, which is no damage.
	return has_successor(checkpoint_log) ? fenced(checkpoint_log, error)
					     : CHECKPOINT_LOG_DAMAGED;
}

struct pruning {
	const struct checkpoint_log *checkpoint_log;
	uint64_t checkpoint;
	json_t *needed;       // a set of names
	uint64_t oldest_slot; // of the run's records that the listing showed
};

static void prune_record(void *context, const char *name) {
	struct pruning *pruning = context;
	const struct checkpoint_log *checkpoint_log = pruning->checkpoint_log;
	char *rest = NULL;
	uint64_t slot = slot_of(name, &rest);
	if (slot >= checkpoint_log->slot ||
	    slot < integer_at(json_object_get(checkpoint_log->record, "run"), "first_slot"))
		return;
	pruning->oldest_slot = min_u64(pruning->oldest_slot, slot);
	if (json_object_get(pruning->needed, name) == NULL)
		checkpoint_log->storage->ops->remove(checkpoint_log->storage, name);
}

static void prune_file(const struct pruning *pruning, const char *file) {
	const struct checkpoint_log *checkpoint_log = pruning->checkpoint_log;
	uint64_t epoch = integer_at(checkpoint_log->record, "epoch");
	struct blob_name name = {text_at(json_object_get(checkpoint_log->record, "run"), "id")};
	// Checkpoint 0 is what the epoch keeps for its future checkpoints.
	if (blob_name_parse(file, &name) && json_object_get(pruning->needed, file) == NULL &&
	    (name.epoch < epoch ||
	     (name.epoch == epoch && name.checkpoint != 0 &&
	      name.checkpoint <= pruning->checkpoint)))
		checkpoint_log->storage->ops->remove(checkpoint_log->storage, file);
}

static bool need_all(json_t *needed, const json_t *files) {
	size_t index = 0;
	json_t *file = NULL;
	bool noted = files != NULL;
	json_array_foreach (files, index, file)
		noted &= json_object_set(needed, json_string_value(file), json_null()) == 0;
	return noted;
}

void checkpoint_log_prune(struct checkpoint_log *checkpoint_log, uint64_t checkpoint) {
	struct pruning pruning = {checkpoint_log, checkpoint, json_object(), checkpoint_log->slot};
	json_t *files = manifest_files(json_object_get(checkpoint_log->record, "checkpoint"));
	bool complete = need_all(pruning.needed, files);
	size_t index = 0;
	json_t *older = NULL;
	json_array_foreach (json_object_get(checkpoint_log->record, "retained"), index, older)
		complete &= need_all(pruning.needed, json_object_get(older, "files")) &&
			json_object_set(
				pruning.needed, slot_name(integer_at(older, "slot")).text,
				json_null()) == 0;
	// What cannot be listed now is removed after a later checkpoint.
	struct weir_error ignored;
	struct storage *storage = checkpoint_log->storage;
	if (complete &&
	    storage->ops->list(
		    storage, "log", slot_name(checkpoint_log->pruned_slot).text, prune_record,
		    &pruning, &ignored) == 0) {
		// The next listing shows the oldest again, in case its removal has failed.
		checkpoint_log->pruned_slot = max_u64(pruning.oldest_slot, 1) - 1;
		if (checkpoint_log->listing == NULL)
			list_files(checkpoint_log, &ignored);
		const char *file = NULL;
		json_t *unused = NULL;
		json_object_foreach (checkpoint_log->listing, file, unused)
			prune_file(&pruning, file);
	}
	json_replace(&checkpoint_log->listing, NULL);
	json_decref(files);
	json_decref(pruning.needed);
}
