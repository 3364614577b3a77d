// Counts a bad record, samples it in the log, and adds it to its split's journal.
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/connectors/bad_records/task.h"

#include <inttypes.h>

// The most that one journal holds in memory.
#define TAIL_MAX (256 * KIB)

enum { FIRST_SAMPLES = 5 };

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
			bad_records_stage_info(bad)->name, bad->in.author.task, bad->count, origin,
			error->text);
	return 0;
}

// Call after adding to the current journal's tail, which had `before` bytes.
static int bound_tail(struct bad_records *bad, size_t before) {
	struct bad_journal *journal = bad->current;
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
