// Saves the journals with their splits' positions, and commits what a checkpoint has covered.
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/connectors/bad_records/task.h"

#include <inttypes.h>

// Tails are moved to their drafts above these sizes: for one journal, and for all of a task's
// together.
#define MARKED_TAIL_MAX (16 * KIB)
#define ALL_TAILS_MAX MIB

static int mark_journal(struct bad_records *bad, struct bad_journal *journal) {
	struct weir_error *error = weir_task_error(bad->task);
	size_t size = journal->tail.size;
	if (size > MARKED_TAIL_MAX || (size > 0 && bad->tails_size > ALL_TAILS_MAX)) {
		bad->tails_size -= size;
		if (journal_spill(journal, &bad->folder) < 0)
			return -1;
	}
	if (journal_sync(journal, &bad->folder) < 0)
		return -1;
	journal->stale = false;
	bad->entry.size = 0;
	journal_save(journal, bad->folder.real_path, &bad->entry);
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
		struct bad_journal *journal = find_journal(bad, positions[i].id);
		if (journal == NULL)
			continue;
		size_t before = journal->tail.size;
		result = journal_commit(
			journal, saved.trailer.tail_start + saved.tail.size, &bad->folder);
		bad->tails_size -= before - journal->tail.size;
		bad->stale |= journal->stale;
	}
	pthread_mutex_unlock(&bad->lock);
	return result;
}

static bool commits_at_checkpoints(const struct bad_records *bad) {
	return bad->checkpoints && bad->folder.real_path != NULL;
}

int bad_records_commit(struct bad_records *bad) {
	int result = commits_at_checkpoints(bad) ? take_commit(bad) : 0;
	if (result != 0 || !bad->stale)
		return result;
	// Mark the changed splits again. Otherwise the entry of a finished split would keep its
	// committed bytes in every later checkpoint.
	bad->stale = false;
	for (struct bad_journal *journal = bad->journals; journal != NULL;
	     journal = journal->next) {
		if (journal->stale && (result = mark_journal(bad, journal)) != 0)
			return result;
	}
	return 0;
}

int bad_records_mark(struct bad_records *bad, uint32_t split, struct weir_bytes position) {
	struct bad_journal *journal = bad->checkpoints ? find_journal(bad, split) : NULL;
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
	// Keep committing until the endpoint closes, which happens only after the last checkpoint.
	while (result != -1 && (result = take_commit(bad)) == 0)
		weir_wait(bad->endpoint, -1, 0, -1);
	return result == WEIR_CLOSED ? 0 : result;
}

static int commit_all(struct bad_records *bad, struct weir_error *error) {
	int result = 0;
	pthread_mutex_lock(&bad->lock);
	struct folder folder = bad->folder;
	folder.error = error; // the task's error belongs to its own thread
	for (struct bad_journal *each = bad->journals; result == 0 && each != NULL;
	     each = each->next)
		result = journal_commit(each, journal_length(each), &folder);
	pthread_mutex_unlock(&bad->lock);
	return result;
}

int bad_records_succeed(
	const struct weir_stage *stage, const struct weir_run *run, struct weir_error *error) {
	(void)run;
	const struct bad_records_stage *all = weir_stage_data(stage);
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
