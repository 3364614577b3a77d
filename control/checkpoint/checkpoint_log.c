#include "control/checkpoint/checkpoint_log.h"

#include "control/base/json.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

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

// Parses the slot in a file's name. `*rest` is what follows the number: nothing for a record, and a
// suffix for a temporary file.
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

int checkpoint_log_load(struct checkpoint_log *log, struct weir_error *error) {
	int result = STORAGE_MISSING;
	json_decref(log->record.json);
	log->record = (struct log_record){0};
	for (int tries = 0; result == STORAGE_MISSING && tries < LOAD_TRIES; tries++) {
		result = last_slot(log->storage, 0, &log->slot, error);
		if (result == 0 && log->slot != 0)
			result = record_read(
				log->storage, slot_name(log->slot).text, &log->record, error);
	}
	return result == 0 ? 0 : -1;
}

// 1 if the slot holds a record with this token, else 0 or -1.
static int
is_marked(struct storage *storage, uint64_t slot, const char *token, struct weir_error *error) {
	struct log_record record = {0};
	int result = record_read(storage, slot_name(slot).text, &record, error);
	bool marked = result == 0 && strcmp(record.token, token) == 0;
	json_decref(record.json);
	return result < 0 ? -1 : marked;
}

static int fenced(const struct checkpoint_log *log, struct weir_error *error) {
	weir_fail(
		error, "another start of this job has taken over its checkpoints in %s",
		log->storage->location);
	return CHECKPOINT_LOG_FENCED;
}

// Checks, after a successful write to `slot`, that this coordinator has not been replaced. The slot
// may have been free only because a later coordinator had pruned it; then a higher one exists,
// since the last record is never pruned.
static int
check_still_last(const struct checkpoint_log *log, uint64_t slot, struct weir_error *error) {
	uint64_t last = 0;
	if (last_slot(log->storage, slot, &last, error) < 0)
		return -1;
	return last > slot ? fenced(log, error) : 0;
}

static int append(struct checkpoint_log *log, const json_t *record, struct weir_error *error) {
	int result = 0;
	while ((result =
	                record_write(log->storage, slot_name(log->slot + 1).text, record, error)) ==
	       STORAGE_TAKEN) {
		// The record in that slot is our own if an earlier write reported failure but took
		// effect.
		int own = is_marked(log->storage, log->slot + 1, log->token, error);
		if (own <= 0)
			return own < 0 ? -1 : fenced(log, error);
		log->slot++;
	}
	if (result == 0)
		result = check_still_last(log, log->slot + 1, error);
	log->slot += result == 0;
	return result;
}

int checkpoint_log_append(
	struct checkpoint_log *log, struct log_record record, struct weir_error *error) {
	memcpy(record.token, log->token, sizeof(record.token));
	record.json = NULL;
	int result = record_set(&record, &record, error) < 0 ? -1 : append(log, record.json, error);
	json_decref(result == 0 ? log->record.json : record.json);
	if (result == 0) {
		log->record = record;
		log->record_slot = log->slot;
	}
	return result;
}

// Whether the log is known to have grown by a record of another coordinator.
static bool has_successor(const struct checkpoint_log *log) {
	struct weir_error ignored;
	uint64_t last = 0;
	return last_slot(log->storage, log->slot, &last, &ignored) == 0 && last > log->slot &&
		is_marked(log->storage, last, log->token, &ignored) == 0;
}

int checkpoint_log_check_exclusive(const struct checkpoint_log *log, struct weir_error *error) {
	int result = record_write(log->storage, slot_name(log->slot).text, log->record.json, error);
	if (result == 0 && check_still_last(log, log->slot, error) == 0)
		return weir_reject(
			error, "%s lets a file be created twice, so it cannot hold checkpoints",
			log->storage->location);
	return result == STORAGE_TAKEN ? 0 : -1;
}

// 1 if the log reaches the slot, else 0 or -1.
static int reaches(struct storage *storage, uint64_t slot, struct weir_error *error) {
	uint64_t last = 0;
	return last_slot(storage, slot - 1, &last, error) < 0 ? -1 : last >= slot;
}

int checkpoint_log_check_shared(
	struct storage *storage, uint64_t slot, const char *token, struct weir_error *error) {
	// This node may have looked for the log before it existed. Asking for a size makes a
	// network file system drop that cached answer.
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

// An older checkpoint that pruning spares.
struct retained {
	uint32_t id;
	uint64_t slot;
	json_t *files;
};

static const struct json_field retained_fields[] = {
	{"id", MEMBER(retained, id)},
	{"slot", MEMBER(retained, slot)},
	{"files", MEMBER(retained, files), .subtree = JSON_ARRAY},
	{NULL},
};

json_t *checkpoint_log_next_retained(const struct checkpoint_log *log, size_t count) {
	const struct manifest *last = &log->record.checkpoint;
	const struct retained newest = {last->id, log->record_slot, manifest_files(last)};
	json_t *older = json_array();
	json_array_extend(older, log->record.retained);
	if (last->id != 0)
		json_array_append_new(older, json_encode(retained_fields, &newest));
	json_decref(newest.files);
	while (json_array_size(older) >= count)
		json_array_remove(older, 0);
	return older;
}

static void note_file(void *listing, const char *name) {
	json_object_set_new(listing, name, json_null());
}

static int list_files(struct checkpoint_log *log, struct weir_error *error) {
	json_replace(&log->listing, json_object());
	return log->storage->ops->list(log->storage, "data", NULL, note_file, log->listing, error);
}

struct file_check {
	struct checkpoint_log *log;
	bool compares_sizes;
	bool damaged;
	struct weir_error *error;
};

static int check_file(void *context, json_t *reference) {
	struct file_check *check = context;
	struct checkpoint_log *log = check->log;
	if (log->listing == NULL && list_files(log, check->error) < 0)
		return -1;
	if (!check->compares_sizes &&
	    json_object_get(log->listing, text_at(reference, "file")) != NULL)
		return 0;
	check->damaged = blob_check(log->storage, reference, check->error) < 0;
	return check->damaged ? -1 : 0;
}

int checkpoint_log_check_files(
	struct checkpoint_log *log, const struct manifest *manifest, bool thorough,
	struct weir_error *error) {
	struct file_check check = {
		log, thorough && log->storage->ops->size != NULL, .error = error};
	json_replace(&log->listing, NULL);
	int result = manifest_each_file(manifest, check_file, &check);
	if (!check.damaged)
		return result;
	// A later coordinator prunes the files that it no longer needs, so then a missing file is
	// not damage.
	return has_successor(log) ? fenced(log, error) : CHECKPOINT_LOG_DAMAGED;
}

struct pruning {
	const struct checkpoint_log *log;
	uint64_t checkpoint;
	json_t *needed;       // a set of names
	uint64_t oldest_slot; // of the run's records that the listing showed
};

static void prune_record(void *context, const char *name) {
	struct pruning *pruning = context;
	const struct checkpoint_log *log = pruning->log;
	char *rest = NULL;
	uint64_t slot = slot_of(name, &rest);
	if (slot >= log->slot || slot < log->record.run.first_slot)
		return;
	pruning->oldest_slot = min_u64(pruning->oldest_slot, slot);
	if (json_object_get(pruning->needed, name) == NULL)
		log->storage->ops->remove(log->storage, name);
}

static void prune_file(const struct pruning *pruning, const char *file) {
	const struct checkpoint_log *log = pruning->log;
	uint64_t epoch = log->record.epoch;
	struct blob_name name = {log->record.run.id};
	// Files numbered as checkpoint 0 hold the epoch's input facts (see match.h), which later
	// checkpoints refer to.
	if (blob_name_parse(file, &name) && json_object_get(pruning->needed, file) == NULL &&
	    (name.epoch < epoch ||
	     (name.epoch == epoch && name.checkpoint != 0 &&
	      name.checkpoint <= pruning->checkpoint)))
		log->storage->ops->remove(log->storage, file);
}

static bool need_all(json_t *needed, const json_t *files) {
	size_t index = 0;
	json_t *file = NULL;
	bool noted = files != NULL;
	json_array_foreach (files, index, file)
		noted &= json_object_set(needed, json_string_value(file), json_null()) == 0;
	return noted;
}

void checkpoint_log_prune(struct checkpoint_log *log, uint64_t checkpoint) {
	struct pruning pruning = {log, checkpoint, json_object(), log->slot};
	json_t *files = manifest_files(&log->record.checkpoint);
	bool complete = need_all(pruning.needed, files);
	// What cannot be listed now is removed after a later checkpoint.
	struct weir_error ignored;
	for (size_t i = 0; complete && i < json_array_size(log->record.retained); i++) {
		struct retained older = {0};
		complete = json_decode(
				   retained_fields, json_array_get(log->record.retained, i), NULL,
				   &older, &ignored) == 0 &&
			need_all(pruning.needed, older.files) &&
			json_object_set(pruning.needed, slot_name(older.slot).text, json_null()) ==
				0;
	}
	struct storage *storage = log->storage;
	if (complete &&
	    storage->ops->list(
		    storage, "log", slot_name(log->pruned_slot).text, prune_record, &pruning,
		    &ignored) == 0) {
		// The next listing starts at the oldest record again, in case its removal has
		// failed.
		log->pruned_slot = max_u64(pruning.oldest_slot, 1) - 1;
		if (log->listing == NULL)
			list_files(log, &ignored);
		const char *file = NULL;
		json_t *unused = NULL;
		json_object_foreach (log->listing, file, unused)
			prune_file(&pruning, file);
	}
	json_replace(&log->listing, NULL);
	json_decref(files);
	json_decref(pruning.needed);
}
