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
	if ((journal = calloc(1, sizeof(*journal))) != NULL) {
		journal->split = split;
		buffer_append(&bad->journals, &journal, sizeof(struct bad_journal *));
		if (!bad->journals.failed && tsearch(journal, &bad->by_split, compare_splits))
			return journal;
		bad->journals.size -= bad->journals.failed ? 0 : sizeof(struct bad_journal *);
		free(journal);
	}
	error_no_memory(weir_task_error(bad->task));
	return NULL;
}

static int note_part(void *context, uint32_t split, uint64_t end, const char *name) {
	struct bad_records *bad = context;
	if (split % bad_records_stage_info(bad)->parallelism != weir_task_info(bad->task)->index)
		return 0;
	struct bad_journal *journal = find_journal(bad, split);
	if (journal == NULL || end > journal_length(journal))
		return weir_reject(
			weir_task_error(bad->task),
			"%s holds bad records (%s) that starting from checkpoint %" PRIu64
			" would repeat; give 'bad-records' another folder",
			bad->in.folder.path, name, bad->in.author.run->restored);
	if (end > journal->committed)
		journal_advance(journal, end);
	return 0;
}

static int note_old_part(void *context, uint32_t split, uint64_t end, const char *name) {
	(void)name;
	struct bad_journal *journal = context;
	if (split == journal->split && end > journal->committed)
		journal_advance(journal, min_u64(end, journal_length(journal)));
	return 0;
}

// The job was restored with another folder, or none. What was pending belongs in the old one,
// which is the user's by now and may be gone.
static int
commit_to_old_folder(struct bad_records *bad, struct bad_journal *journal, const char *path) {
	struct weir_error *error = weir_task_error(bad->task);
	struct journal_folder old = {
		{path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)}, bad->in.author};
	int result = old.folder.fd < 0 ? 0 : journal_each_part(&old, note_old_part, journal, error);
	if (result == 0 && old.folder.fd >= 0 && journal_is_whole(journal, &old))
		result = journal_commit(journal, journal_length(journal), &old, error);
	if (result == 0 && journal->committed < journal_length(journal))
		log_line(
			LOG_WARNING,
			"earlier bad records in %s are gone, and are not written again", path);
	folder_close(&old.folder);
	journal_advance(journal, journal_length(journal));
	return result;
}

static int load_journal(struct bad_records *bad, const struct weir_entry *entry) {
	struct saved_journal saved = journal_load(entry->bytes);
	if (saved.count == 0)
		return 0;
	struct bad_journal *journal = need_journal(bad, entry->id);
	if (journal == NULL)
		return -1;
	*journal = (struct bad_journal){
		entry->id, saved.count, saved.committed, saved.tail_start, .draft = saved.draft};
	buffer_append(&journal->tail, saved.tail.data, saved.tail.size);
	buffer_append(&journal->position, saved.position.data, saved.position.size);
	bad->count += saved.count;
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
	if (bad->path != NULL &&
	    (strcmp(path, bad->path) == 0 ||
	     faccessat(bad->in.folder.fd, journal->draft.text, F_OK, 0) == 0))
		result = journal_commit(journal, end, &bad->in, weir_task_error(bad->task));
	else if (journal->committed < end)
		result = commit_to_old_folder(bad, journal, path);
	journal->draft = (struct file_name){""}; // the sweep removes it, if it is still there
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
	if (bad->path != NULL &&
	    journal_each_part(&bad->in, note_part, bad, weir_task_error(bad->task)) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		if (finish_journal(bad, &entries[i]) < 0)
			return -1;
	}
	bad->count_at_open = bad->count;
	return 0;
}

static int open_folder(struct bad_records *bad, const char *path) {
	struct weir_error *error = weir_task_error(bad->task);
	struct folder *folder = &bad->in.folder;
	if (folder_open_private(folder, path, error) < 0 ||
	    folder_check(folder, &bad->in.author, error) < 0)
		return error_prefix(error, "bad-records");
	if (faccessat(folder->fd, ".", W_OK, AT_EACCESS) < 0)
		return folder_fail(folder, "write to", "", error);
	bad->path = realpath(path, NULL);
	return bad->path == NULL ? folder_fail(folder, "resolve", "", error) : 0;
}

struct bad_records *
bad_records_open(struct bad_records_stage *all, struct weir_task *task, uint32_t gauge) {
	const struct weir_task_info *info = weir_task_info(task);
	const struct weir_stage_info *stage = weir_stage_info(info->stage);
	struct bad_records *bad = malloc(sizeof(*bad));
	if (bad == NULL) {
		error_no_memory(weir_task_error(task));
		return NULL;
	}
	// Parts know their stage by its name, as its index may change at a restore.
	const struct author author = {
		info->run, (uint32_t)XXH3_64bits(stage->name, strlen(stage->name)), info->index};
	*bad = (struct bad_records){
		.all = all,
		.task = task,
		.gauge = gauge,
		.skips = bad_records_are_skipped(info->stage),
		.checkpoints = stage->checkpoints,
		.in = {{.fd = -1}, author},
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	all->tasks[info->index] = bad;
	const char *path = weir_option_text(info->stage, "bad-records");
	if ((path == NULL || open_folder(bad, path) == 0) && restore(bad) == 0)
		return bad;
	bad_records_close(bad);
	return NULL;
}

void bad_records_close(struct bad_records *bad) {
	if (bad == NULL)
		return;
	bad->all->tasks[bad->in.author.task] = NULL;
	for (size_t i = 0; i < journal_count(bad); i++) {
		struct bad_journal *journal = journal_at(bad, i);
		if (!bad->checkpoints)
			journal_remove_draft(journal, &bad->in);
		journal_free(journal);
	}
	tdestroy(bad->by_split, free);
	buffer_free(&bad->journals);
	buffer_free(&bad->entry);
	folder_close(&bad->in.folder);
	free(bad->path);
	free(bad);
}

struct weir_bytes bad_records_position(struct weir_bytes entry) {
	return journal_load(entry).position;
}

int bad_records_start(struct bad_records *bad, struct weir_endpoint *endpoint) {
	bad->endpoint = endpoint;
	if (bad->skips || bad->count > 0)
		if (bad->skips || bad->count > 0)
		weir_set_gauge(bad->task, bad->gauge, bad->count);
	// Only now has every task finished the commits that it restored.
	return bad->path != NULL
		? folder_sweep(&bad->in.folder, &bad->in.author, weir_task_error(bad->task))
		: 0;
}
