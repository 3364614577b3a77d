#include "drivers/connectors/bad_records/bad_records.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/bad_records/entry.h"
#include "drivers/connectors/bad_records/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

// The most that one journal holds in memory, that one position carries, and that all of a task's
// positions carry.
#define TAIL_MAX (256 * KIB)
#define MARKED_TAIL_MAX (16 * KIB)
#define ALL_TAILS_MAX MIB

enum { FIRST_SAMPLES = 5 };

struct bad_records {
	struct bad_records_stage *all;
	struct weir_task *task;
	struct weir_endpoint *endpoint;
	uint32_t gauge;
	bool skips;
	bool checkpoints;
	char *path; // the folder's real one; NULL if records are only counted
	struct journal_folder in;

	// `succeed` commits from another thread, while this task's may still be committing.
	pthread_mutex_t lock;
	// One for each split that has skipped a record; without checkpoints, one for the task.
	struct buffer journals; // struct journal *
	void *by_split;         // for tsearch
	bool stale;             // some journal is
	uint64_t tails_size;    // of all journals, or more
	uint64_t count;
	uint64_t count_at_open;

	struct journal *current; // between bad_records_begin and bad_records_end
	struct base64_carry carry;
	struct buffer entry;
};

#define FOR_EACH_JOURNAL(each, bad) \
	for (struct journal **each = (struct journal **)(bad)->journals.data; \
	     each != NULL && (uint8_t *)each < (bad)->journals.data + (bad)->journals.size; \
	     each++)

static const struct weir_stage_info *stage_of(const struct bad_records *bad) {
	return weir_stage_info(weir_task_info(bad->task)->stage);
}

static int compare_splits(const void *a, const void *b) {
	uint32_t left = ((const struct journal *)a)->split;
	uint32_t right = ((const struct journal *)b)->split;
	return (left > right) - (left < right);
}

static struct journal *find_journal(const struct bad_records *bad, uint32_t split) {
	struct journal **found = tfind(&(struct journal){split}, &bad->by_split, compare_splits);
	return found != NULL ? *found : NULL;
}

static struct journal *need_journal(struct bad_records *bad, uint32_t split) {
	struct journal *journal = find_journal(bad, split);
	if (journal != NULL)
		return journal;
	if ((journal = calloc(1, sizeof(*journal))) != NULL) {
		journal->split = split;
		buffer_append(&bad->journals, &journal, sizeof(struct journal *));
		if (!bad->journals.failed && tsearch(journal, &bad->by_split, compare_splits))
			return journal;
		bad->journals.size -= bad->journals.failed ? 0 : sizeof(struct journal *);
		free(journal);
	}
	error_no_memory(weir_task_error(bad->task));
	return NULL;
}

// ---- Opening and restoring ----

static int note_part(void *context, uint32_t split, uint64_t end, const char *name) {
	struct bad_records *bad = context;
	if (split % stage_of(bad)->parallelism != weir_task_info(bad->task)->index)
		return 0;
	struct journal *journal = find_journal(bad, split);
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
	struct journal *journal = context;
	if (split == journal->split && end > journal->committed)
		journal_advance(journal, min_u64(end, journal_length(journal)));
	return 0;
}

// The job was restored with another folder, or none. What was pending belongs in the old one,
// which is the user's by now and may be gone.
static int
commit_to_old_folder(struct bad_records *bad, struct journal *journal, const char *path) {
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
	struct journal *journal = need_journal(bad, entry->id);
	if (journal == NULL)
		return -1;
	*journal = (struct journal){
		entry->id, saved.count, saved.committed, saved.tail_start, .draft = saved.draft};
	buffer_append(&journal->tail, saved.tail.data, saved.tail.size);
	buffer_append(&journal->position, saved.position.data, saved.position.size);
	bad->count += saved.count;
	return journal->tail.failed || journal->position.failed
		? error_no_memory(weir_task_error(bad->task))
		: 0;
}

static int finish_journal(struct bad_records *bad, const struct weir_entry *entry) {
	struct journal *journal = find_journal(bad, entry->id);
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
	FOR_EACH_JOURNAL(each, bad) {
		if (!bad->checkpoints)
			journal_remove_draft(*each, &bad->in);
		journal_free(*each);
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
	weir_set_gauge(bad->task, bad->gauge, bad->count);
	// Only now has every task finished the commits that it restored.
	return bad->path != NULL
		? folder_sweep(&bad->in.folder, &bad->in.author, weir_task_error(bad->task))
		: 0;
}

// ---- Skipping ----

// The first few, and then the 10th, the 100th and so on.
static bool is_sampled(uint64_t number) {
	if (number <= FIRST_SAMPLES)
		return true;
	while (number % 10 == 0)
		number /= 10;
	return number == 1;
}

static int count_record(struct bad_records *bad, uint32_t split, const char *origin) {
	struct weir_error *error = weir_task_error(bad->task);
	if (!bad->skips) {
		const struct weir_error cause = *error;
		return weir_fail(
			error, "%s: %s; to go on past bad records, set 'on-error: skip'", origin,
			cause.text);
	}
	bad->current = need_journal(bad, bad->checkpoints ? split : bad->in.author.task);
	if (bad->current == NULL)
		return -1;
	bad->current->count++;
	weir_set_gauge(bad->task, bad->gauge, ++bad->count);
	if (is_sampled(bad->count - bad->count_at_open))
		log_line(
			LOG_WARNING, "stage %s, task %u: skipping bad record %" PRIu64 ": %s: %s",
			stage_of(bad)->name, bad->in.author.task, bad->count, origin, error->text);
	return 0;
}

// Call after adding to the current journal's tail, which had `before` bytes.
static int bound_tail(struct bad_records *bad, size_t before) {
	struct journal *journal = bad->current;
	if (journal->tail.failed)
		return error_no_memory(weir_task_error(bad->task));
	bad->tails_size += journal->tail.size - before;
	if (journal->tail.size <= TAIL_MAX)
		return 0;
	bad->tails_size -= journal->tail.size;
	return journal_spill(journal, &bad->in, weir_task_error(bad->task));
}

// The reason has been dealt with, and must not be taken for the cause of a later failure.
static int forget_reason(struct bad_records *bad, int result) {
	if (result == 0)
		weir_task_error(bad->task)->fault = 0;
	return result;
}

int bad_records_skip(
	struct bad_records *bad, uint32_t split, const char *origin, struct weir_bytes record) {
	int result = count_record(bad, split, origin);
	if (result == 0 && bad->path != NULL) {
		struct buffer *tail = &bad->current->tail;
		size_t before = tail->size;
		bad_entry_write(tail, origin, weir_task_error(bad->task)->text, record);
		result = bound_tail(bad, before);
	}
	return forget_reason(bad, result);
}

int bad_records_begin(struct bad_records *bad, uint32_t split, const char *origin) {
	int result = count_record(bad, split, origin);
	if (result == 0 && bad->path != NULL) {
		size_t before = bad->current->tail.size;
		bad_entry_begin(&bad->current->tail, origin, weir_task_error(bad->task)->text);
		result = bound_tail(bad, before);
	}
	return forget_reason(bad, result);
}

int bad_records_continue(struct bad_records *bad, struct weir_bytes piece) {
	if (bad->path == NULL)
		return 0;
	size_t before = bad->current->tail.size;
	bad_entry_continue(&bad->current->tail, &bad->carry, piece);
	return bound_tail(bad, before);
}

int bad_records_end(struct bad_records *bad) {
	if (bad->path == NULL)
		return 0;
	size_t before = bad->current->tail.size;
	bad_entry_end(&bad->current->tail, &bad->carry);
	return bound_tail(bad, before);
}

// ---- Marking and committing ----

static int mark_journal(struct bad_records *bad, struct journal *journal) {
	struct weir_error *error = weir_task_error(bad->task);
	size_t size = journal->tail.size;
	if (size > MARKED_TAIL_MAX || (size > 0 && bad->tails_size > ALL_TAILS_MAX)) {
		bad->tails_size -= size;
		if (journal_spill(journal, &bad->in, error) < 0)
			return -1;
	}
	if (journal_sync(journal, &bad->in, error) < 0)
		return -1;
	journal->stale = false;
	bad->entry.size = 0;
	journal_save(journal, bad->path, &bad->entry);
	return journal->position.failed || bad->entry.failed
		? error_no_memory(error)
		: weir_mark(bad->endpoint, journal->split, buffer_bytes(&bad->entry));
}

// Returns 0 also if no commit has come, and WEIR_CLOSED once none will.
static int take_commit(struct bad_records *bad) {
	uint64_t checkpoint = 0;
	const struct weir_entry *positions = NULL;
	size_t count = 0;
	int result = weir_committed(bad->endpoint, &checkpoint, &positions, &count);
	if (result != 0)
		return result == WEIR_AGAIN ? 0 : result;
	pthread_mutex_lock(&bad->lock);
	for (size_t i = 0; i < count && result == 0; i++) {
		struct saved_journal saved = journal_load(positions[i].bytes);
		struct journal *journal = find_journal(bad, positions[i].id);
		if (journal == NULL)
			continue;
		size_t before = journal->tail.size;
		result = journal_commit(
			journal, saved.tail_start + saved.tail.size, &bad->in,
			weir_task_error(bad->task));
		bad->tails_size -= before - journal->tail.size;
		bad->stale |= journal->stale;
	}
	pthread_mutex_unlock(&bad->lock);
	return result;
}

static bool commits_at_checkpoints(const struct bad_records *bad) {
	return bad->checkpoints && bad->path != NULL;
}

int bad_records_commit(struct bad_records *bad) {
	int result = commits_at_checkpoints(bad) ? take_commit(bad) : 0;
	if (result != 0 || !bad->stale)
		return result;
	// A split may never be marked again, and its entry would keep what has been committed.
	bad->stale = false;
	FOR_EACH_JOURNAL(each, bad) {
		if ((*each)->stale && (result = mark_journal(bad, *each)) != 0)
			return result;
	}
	return 0;
}

int bad_records_mark(struct bad_records *bad, uint32_t split, struct weir_bytes position) {
	struct journal *journal = bad->checkpoints ? find_journal(bad, split) : NULL;
	if (journal != NULL) {
		journal->position.size = 0;
		buffer_append(&journal->position, position.data, position.size);
	}
	int result = journal != NULL ? mark_journal(bad, journal)
				     : weir_mark(bad->endpoint, split, position);
	return result == 0 ? bad_records_commit(bad) : result;
}

int bad_records_finish(struct bad_records *bad, int result) {
	if (result == -1 || !commits_at_checkpoints(bad))
		return result == WEIR_CLOSED ? 0 : result;
	if (result == 0) {
		// This hands the journals to whichever thread calls `succeed`.
		pthread_mutex_lock(&bad->lock);
		result = weir_finish(bad->endpoint);
		pthread_mutex_unlock(&bad->lock);
	}
	// The last commit comes before the endpoint closes, so this goes on until it has been
	// taken.
	while (result != -1 && (result = take_commit(bad)) == 0)
		weir_wait(bad->endpoint, -1, 0, -1);
	return result == WEIR_CLOSED ? 0 : result;
}

static int commit_all(struct bad_records *bad, struct weir_error *error) {
	int result = 0;
	pthread_mutex_lock(&bad->lock);
	FOR_EACH_JOURNAL(each, bad) {
		if (result == 0)
			result = bad->checkpoints
				? journal_commit(*each, journal_length(*each), &bad->in, error)
				: journal_commit_whole(*each, &bad->in, error);
	}
	pthread_mutex_unlock(&bad->lock);
	return result;
}

int bad_records_succeed(
	const struct bad_records_stage *all, const struct weir_stage *stage,
	struct weir_error *error) {
	const struct weir_stage_info *info = weir_stage_info(stage);
	uint64_t count = 0;
	bool all_here = true;
	for (uint32_t task = 0; task < info->parallelism; task++) {
		struct bad_records *bad = all->tasks[task];
		all_here &= bad != NULL;
		if (bad != NULL && commit_all(bad, error) < 0)
			return -1;
		count += bad != NULL ? bad->count : 0;
	}
	const char *path = weir_option_text(stage, "bad-records");
	if (count > 0)
		log_line(
			LOG_WARNING, "stage %s: skipped %" PRIu64 " bad record%s%s%s%s", info->name,
			count, plural(count), all_here ? "" : " on this node",
			path != NULL ? "; see " : "", path != NULL ? path : "");
	return 0;
}
