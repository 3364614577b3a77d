#include "control/cluster/admit_saved.h"

#include "control/checkpoint/checkpoint_log.h"
#include "control/checkpoint/match.h"
#include "control/checkpoint/part.h"
#include "control/checkpoint/savepoint.h"
#include "control/cluster/internal.h"
#include "dataplane/base/error.h"
#include "drivers/endpoint/endpoint.h"

enum { READ_TRIES = 8 };

// Replaces `saved` with the entries that the stage's tasks on this node would restore.
static int read_entries(
	struct storage *storage, const struct manifest *manifest, const struct weir_stage *stage,
	struct buffer *saved) {
	const uint32_t tasks = stage->info.parallelism;
	const uint32_t old_count = manifest_task_count(manifest, stage);
	struct weir_error ignored;
	struct buffer content = {0};
	struct weir_bytes sections[SECTION_COUNT];
	int result = 0;
	saved->size = 0;
	for (uint32_t old = 0; old < old_count && result == 0; old++) {
		if (old_count == tasks && !weir_stage_is_here(stage, old))
			continue;
		result = part_read(
			storage, manifest_task(manifest, stage, old).part, &content, sections,
			&ignored);
		for (struct weir_entry entry;
		     result == 0 && entry_take(&sections[SECTION_ENTRIES], &entry);)
			if (weir_stage_is_here(stage, entry.id % tasks))
				entry_append(saved, entry);
	}
	buffer_free(&content);
	return result;
}

// A running job may prune the checkpoint at any time. Its next one then serves as well.
static int read_from_log(
	struct storage *storage, const struct manifest *manifest, const struct weir_stage *stage,
	struct buffer *saved) {
	struct weir_error ignored;
	struct checkpoint_log log = {.storage = storage};
	int result = read_entries(storage, manifest, stage, saved);
	for (int tries = 1;
	     result < 0 && tries < READ_TRIES && checkpoint_log_load(&log, &ignored) == 0; tries++)
		result = read_entries(storage, &log.record.checkpoint, stage, saved);
	json_decref(log.record.json);
	return result;
}

static int read_from_savepoint(
	const char *path, const struct manifest *manifest, const struct weir_stage *stage,
	struct buffer *saved) {
	struct weir_error ignored;
	struct storage *storage = NULL;
	struct log_record record = {0};
	int result = path != NULL && savepoint_open(path, &storage, &record, &ignored) == 0
		? read_entries(storage, manifest, stage, saved)
		: -1;
	json_decref(record.json);
	if (storage != NULL)
		storage->ops->free(storage);
	return result;
}

static int check_entries(
	const struct weir_stage *stage, const struct weir_run *run, const struct buffer *saved,
	struct weir_error *error) {
	struct buffer list = {0};
	struct weir_bytes rest = buffer_bytes(saved);
	for (struct weir_entry entry; entry_take(&rest, &entry);)
		if (!(stage->traits & WEIR_SOURCE) ||
		    source_entry_unpack(&entry, &(struct weir_bytes){0}))
			buffer_append(&list, &entry, sizeof(entry));
	int result = saved->failed || list.failed ? error_no_memory(error) : 0;
	if (result == 0 && list.size > 0)
		result = stage->admit_saved(
			stage, run, (const struct weir_entry *)list.data,
			list.size / sizeof(struct weir_entry), error);
	buffer_free(&list);
	return result;
}

int admit_saved(
	const struct controller *controller, const struct weir_stage *stage,
	const struct message *order, struct weir_error *error) {
	const struct manifest *manifest = &order->record.checkpoint;
	// The tasks make the same checks later. So these are left out where no healthy job can be
	// harmed: in a recovery, and if the stage uses the server that a running job would be
	// using.
	if (stage->admit_saved == NULL || manifest->id == 0 || controller->run.epoch != 0 ||
	    (order->resumes && !match_may_have_moved(controller_job(controller), stage, manifest)))
		return 0;
	struct buffer saved = {0};
	int result = order->resumes
		? read_from_log(controller->platform->storage, manifest, stage, &saved)
		: read_from_savepoint(controller->options.from, manifest, stage, &saved);
	*error = (struct weir_error){0};
	// The restore reports a checkpoint that cannot be read.
	result = result == 0
		? check_entries(stage, &controller->attempt.execution->run, &saved, error)
		: 0;
	buffer_free(&saved);
	return result;
}
