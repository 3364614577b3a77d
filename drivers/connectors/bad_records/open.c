// Opens and closes a task, and finishes the commits of the checkpoint that it starts from.
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/connectors/bad_records/task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static int compare_splits(const void *a, const void *b) {
	uint32_t left = ((const struct bad_journal *)a)->split;
	uint32_t right = ((const struct bad_journal *)b)->split;
	return (left > right) - (left < right);
}

struct bad_journal *find_journal(const struct bad_records *bad, uint32_t split) {
	struct bad_journal **found =
		tfind(&(struct bad_journal){split}, &bad->by_split, compare_splits);
	return found != NULL ? *found : NULL;
}

struct bad_journal *need_journal(struct bad_records *bad, uint32_t split) {
	struct bad_journal *journal = find_journal(bad, split);
	if (journal != NULL)
		return journal;
	if ((journal = malloc(sizeof(*journal))) != NULL) {
		*journal = (struct bad_journal){split, .next = bad->journals};
		if (tsearch(journal, &bad->by_split, compare_splits) != NULL)
			return bad->journals = journal;
	}
	free(journal);
	error_no_memory(weir_task_error(bad->task));
	return NULL;
}

// Brings a restored journal up to what has been committed since the checkpoint.
static int note_part(const struct folder *folder, const char *name, void *context) {
	struct bad_records *bad = context;
	uint32_t split = 0;
	uint64_t end = 0;
	int found = journal_read_part(folder, name, &split, &end);
	if (found <= 0 || split % bad_records_stage_info(bad)->parallelism != folder->writer.task)
		return found < 0 ? -1 : 0;
	struct bad_journal *journal = find_journal(bad, split);
	if (journal == NULL || end > journal_length(journal))
		return weir_reject(
			folder->error,
			"%s holds bad records (%s) that starting from checkpoint %" PRIu64
			" would repeat; give 'bad-records' another folder",
			bad->folder.path, name, bad->folder.writer.run->restored);
	if (end > journal->committed)
		journal_advance(journal, end);
	return 0;
}

static int note_old_part(const struct folder *folder, const char *name, void *context) {
	struct bad_journal *journal = context;
	uint32_t split = 0;
	uint64_t end = 0;
	int found = journal_read_part(folder, name, &split, &end);
	if (found > 0 && split == journal->split && end > journal->committed)
		journal_advance(journal, min_u64(end, journal_length(journal)));
	return found < 0 ? -1 : 0;
}

// Commits pending records in the job's old folder, after a restore with another folder or none. The
// user may have removed the old folder, which only earns a warning.
static int
commit_to_old_folder(struct bad_records *bad, struct bad_journal *journal, const char *path) {
	struct folder old = {path, bad->folder.writer, bad->folder.error, .is_private = true};
	int result = !folder_open_existing(&old) ? 0 : folder_each(&old, note_old_part, journal);
	if (result == 0 && old.fd >= 0 && journal_is_whole(journal, &old))
		result = journal_commit(journal, journal_length(journal), &old);
	if (result == 0 && journal->committed < journal_length(journal))
		log_line(
			LOG_WARNING,
			"earlier bad records in %s are gone, and are not written again", path);
	folder_close(&old);
	journal_advance(journal, journal_length(journal));
	return result;
}

static int load_journal(struct bad_records *bad, const struct weir_entry *entry) {
	struct saved_journal saved = journal_load(entry->bytes);
	if (saved.trailer.count == 0)
		return 0;
	struct bad_journal *journal = need_journal(bad, entry->id);
	if (journal == NULL)
		return -1;
	*journal = (struct bad_journal){
		entry->id,
		saved.trailer.count,
		saved.trailer.committed,
		saved.trailer.tail_start,
		.draft = saved.trailer.draft,
		.next = journal->next};
	buffer_append(&journal->tail, saved.tail.data, saved.tail.size);
	buffer_append(&journal->position, saved.position.data, saved.position.size);
	bad->count += saved.trailer.count;
	return journal->tail.failed || journal->position.failed
		? error_no_memory(weir_task_error(bad->task))
		: 0;
}

static int finish_journal(struct bad_records *bad, const struct weir_entry *entry) {
	struct bad_journal *journal = find_journal(bad, entry->id);
	if (journal == NULL)
		return 0;
	const char *path = journal_load(entry->bytes).path;
	uint64_t end = journal_length(journal);
	int result = 0;
	// A folder that has moved, or is mounted elsewhere on this node, still has the draft.
	if (bad->folder.real_path != NULL &&
	    (strcmp(path, bad->folder.real_path) == 0 ||
	     faccessat(bad->folder.fd, journal->draft.text, F_OK, 0) == 0))
		result = journal_commit(journal, end, &bad->folder);
	else if (journal->committed < end)
		result = commit_to_old_folder(bad, journal, path);
	journal->draft =
		(struct file_name){""}; // folder_remove_stale removes it, if it is still there
	bad->stale |= journal->stale;
	return result;
}

static int restore(struct bad_records *bad) {
	const struct weir_entry *entries = NULL;
	size_t count = weir_restored(bad->task, &entries);
	for (size_t i = 0; i < count; i++) {
		if (load_journal(bad, &entries[i]) < 0)
			return -1;
	}
	if (bad->folder.real_path != NULL && folder_each(&bad->folder, note_part, bad) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		if (finish_journal(bad, &entries[i]) < 0)
			return -1;
	}
	bad->count_at_open = bad->count;
	return 0;
}

static int open_folder(struct folder *folder) {
	if (folder_open_for_task(folder) < 0)
		return error_prefix(folder->error, "bad-records");
	return faccessat(folder->fd, ".", W_OK, AT_EACCESS) < 0
		? folder_fail(folder, "write to", "")
		: 0;
}

struct bad_records *bad_records_open(struct weir_task *task, uint32_t gauge) {
	const struct weir_task_info *info = weir_task_info(task);
	const struct weir_stage_info *stage = weir_stage_info(info->stage);
	struct bad_records *bad = calloc_or_fail(sizeof(*bad), weir_task_error(task));
	if (bad == NULL)
		return NULL;
	// Parts know their stage by its name, as its index may change at a restore.
	const struct writer_id writer = {
		info->run, (uint32_t)XXH3_64bits(stage->name, strlen(stage->name)), info->index};
	*bad = (struct bad_records){
		.all = weir_stage_data(info->stage),
		.task = task,
		.gauge = gauge,
		.skips = bad_records_are_skipped(info->stage),
		.checkpoints = stage->checkpoints,
		.folder =
			{weir_option_text(info->stage, "bad-records"), writer,
	                 weir_task_error(task), .is_private = true, .fd = -1},
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	bad->all->tasks[info->index] = bad;
	if ((bad->folder.path == NULL || open_folder(&bad->folder) == 0) && restore(bad) == 0)
		return bad;
	bad_records_close(bad);
	return NULL;
}

void bad_records_close(struct bad_records *bad) {
	if (bad == NULL)
		return;
	bad->all->tasks[bad->folder.writer.task] = NULL;
	for (struct bad_journal *journal = bad->journals; journal != NULL;
	     journal = journal->next) {
		if (!bad->checkpoints)
			journal_remove_draft(journal, &bad->folder);
		journal_free(journal);
	}
	tdestroy(bad->by_split, free);
	buffer_free(&bad->line);
	buffer_free(&bad->entry);
	folder_close(&bad->folder);
	free(bad);
}

struct weir_bytes bad_records_position(struct weir_bytes entry) {
	return journal_load(entry).position;
}

int bad_records_start(struct bad_records *bad, struct weir_endpoint *endpoint) {
	bad->endpoint = endpoint;
	if (bad->skips || bad->count > 0)
		weir_set_gauge(bad->task, bad->gauge, bad->count);
	// Only now has every task finished the commits that it restored.
	return bad->folder.real_path != NULL ? folder_remove_stale(&bad->folder) : 0;
}
