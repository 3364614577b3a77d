#include "drivers/connectors/committer/write_ahead_log.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

// A saved entry is little-endian: a saved_log, the target, the heading, the history, and then each
// transaction's items after a saved_transaction. Format 1 lacks the last field of both structs.
struct saved_log {
	uint64_t epoch; // with FORMAT_2_FLAG
	uint64_t committed;
	uint32_t target_size;
	uint32_t heading_size;
	uint64_t history_size;
};

struct saved_transaction {
	uint64_t checkpoint;
	uint64_t size;
	uint64_t records;
};

#define FORMAT_2_FLAG (UINT64_C(1) << 63)

// An entry of the history. The first entry is the commit that the writer began from, and is always
// kept so that the writer's total stays known. A full history drops its second entry.
struct past_commit {
	uint64_t checkpoint;
	uint64_t total_records;
};

enum { HISTORY_MAX = 1024 };

// A larger transaction is not retained after its commit, because a bulk load runs faster if it can
// reuse that memory.
#define RETAINED_SIZE_MAX (4 * MIB)

static struct past_commit *history_of(const struct write_ahead_log *log, size_t *count) {
	*count = log->history.size / sizeof(struct past_commit);
	return (struct past_commit *)log->history.data;
}

static void remember_commit(struct write_ahead_log *log, const struct transaction *transaction) {
	if (log->history.size == 0)
		buffer_append(
			&log->history, &(struct past_commit){log->committed},
			sizeof(struct past_commit));
	if (log->history.failed)
		return;
	size_t count = 0;
	struct past_commit *past = history_of(log, &count);
	struct past_commit latest = {
		transaction->checkpoint, past[count - 1].total_records + transaction->records};
	if (count >= HISTORY_MAX) {
		memmove(past + 1, past + 2, (count - 2) * sizeof(*past));
		log->history.size -= sizeof(*past);
	}
	buffer_append(&log->history, &latest, sizeof(latest));
}

struct commit_span wal_committed_after(const struct write_ahead_log *log, uint64_t checkpoint) {
	size_t count = 0;
	const struct past_commit *past = history_of(log, &count);
	size_t after = 0;
	while (after < count && past[after].checkpoint <= checkpoint)
		after++;
	if (after == count)
		return (struct commit_span){checkpoint + 1, 0, checkpoint >= log->committed};
	bool has_gap = count >= HISTORY_MAX && after == 1;
	bool exact = after > 0 && (!has_gap || checkpoint == past[0].checkpoint);
	return (struct commit_span){
		after > 0 && !has_gap ? past[after].checkpoint : checkpoint + 1,
		past[count - 1].total_records - past[exact ? after - 1 : after].total_records,
		exact};
}

// Finds or adds it.
static struct transaction *transaction_of(struct write_ahead_log *log, uint64_t checkpoint) {
	struct transaction **link = &log->first;
	while (*link != NULL && (*link)->checkpoint != checkpoint)
		link = &(*link)->next;
	if (*link == NULL && (*link = malloc(sizeof(**link))) != NULL) {
		**link = (struct transaction){.checkpoint = checkpoint, .items = log->spare};
		log->spare = (struct buffer){0};
	}
	return *link;
}

int wal_init(
	struct write_ahead_log *log, uint32_t writer, uint64_t epoch, const char *target,
	struct weir_error *error) {
	*log = (struct write_ahead_log){writer, WAL_FORMAT, epoch, .target = strdup(target)};
	return log->target != NULL ? 0 : error_no_memory(error);
}

static int fail_malformed(struct weir_error *error) {
	return weir_fail(error, "the output saved in the checkpoint is malformed");
}

static int
load_transactions(struct write_ahead_log *log, struct weir_bytes rest, struct weir_error *error) {
	size_t head_size = log->format == WAL_FORMAT ? sizeof(struct saved_transaction)
						     : offsetof(struct saved_transaction, records);
	while (rest.size > 0) {
		struct saved_transaction saved = {0};
		if (!bytes_read(&rest, &saved, head_size) || saved.size > rest.size)
			return fail_malformed(error);
		struct transaction *transaction = transaction_of(log, saved.checkpoint);
		if (transaction == NULL)
			return error_no_memory(error);
		transaction->records = saved.records;
		buffer_append(&transaction->items, bytes_take(&rest, saved.size), saved.size);
		if (transaction->items.failed)
			return error_no_memory(error);
		log->size += saved.size;
	}
	return 0;
}

int wal_load(struct write_ahead_log *log, struct weir_entry entry, struct weir_error *error) {
	struct weir_bytes rest = entry.bytes;
	struct saved_log head = {0};
	*log = (struct write_ahead_log){entry.id};
	if (!bytes_read(&rest, &head, offsetof(struct saved_log, history_size)))
		return fail_malformed(error);
	log->format = head.epoch & FORMAT_2_FLAG ? WAL_FORMAT : WAL_FORMAT_FIRST;
	log->epoch = head.epoch & ~FORMAT_2_FLAG;
	log->committed = head.committed;
	if ((log->format == WAL_FORMAT &&
	     !bytes_read(&rest, &head.history_size, sizeof(head.history_size))) ||
	    head.history_size > rest.size || head.history_size % sizeof(struct past_commit) != 0 ||
	    (uint64_t)head.target_size + head.heading_size > rest.size - head.history_size)
		return fail_malformed(error);
	log->target = strndup((const char *)bytes_take(&rest, head.target_size), head.target_size);
	buffer_append(&log->heading, bytes_take(&rest, head.heading_size), head.heading_size);
	buffer_append(&log->history, bytes_take(&rest, head.history_size), head.history_size);
	if (log->target == NULL || log->heading.failed || log->history.failed)
		return error_no_memory(error);
	return load_transactions(log, rest, error);
}

int wal_save(struct write_ahead_log *log, struct weir_task *task) {
	struct saved_log head = {
		log->epoch | FORMAT_2_FLAG, log->committed, strlen(log->target), log->heading.size,
		log->history.size};
	struct buffer *entry = &log->entry;
	entry->size = 0;
	buffer_append(entry, &head, sizeof(head));
	buffer_append(entry, log->target, head.target_size);
	buffer_append(entry, log->heading.data, head.heading_size);
	buffer_append(entry, log->history.data, head.history_size);
	for (const struct transaction *each = log->first; each != NULL; each = each->next) {
		struct saved_transaction saved = {
			each->checkpoint, each->items.size, each->records};
		buffer_append(entry, &saved, sizeof(saved));
		buffer_append(entry, each->items.data, each->items.size);
	}
	if (entry->failed || log->history.failed)
		return error_no_memory(weir_task_error(task));
	return weir_save(task, log->writer, buffer_bytes(entry));
}

static void release_retained(struct write_ahead_log *log) {
	if (log->retained == NULL)
		return;
	buffer_free(&log->spare);
	log->spare = log->retained->items;
	log->spare.size = 0;
	free(log->retained);
	log->retained = NULL;
}

void wal_free(struct write_ahead_log *log) {
	while (log->first != NULL)
		wal_retire_first(log);
	release_retained(log);
	buffer_free(&log->heading);
	buffer_free(&log->history);
	buffer_free(&log->spare);
	buffer_free(&log->entry);
	free(log->target);
	*log = (struct write_ahead_log){0};
}

uint8_t *wal_add(struct write_ahead_log *log, size_t size, uint64_t records) {
	struct transaction *open =
		size <= UINT32_MAX ? transaction_of(log, TRANSACTION_OPEN) : NULL;
	const uint32_t prefix = size;
	uint8_t *room = open != NULL ? buffer_extend(&open->items, sizeof(prefix) + size) : NULL;
	if (room == NULL)
		return NULL;
	open->records += records;
	log->size += sizeof(prefix) + size;
	return mempcpy(room, &prefix, sizeof(prefix));
}

bool wal_next_item(struct weir_bytes *items, struct weir_bytes *item) {
	uint32_t size = 0;
	if (!bytes_read(items, &size, sizeof(size)))
		return false;
	*item = (struct weir_bytes){bytes_take(items, size), size};
	return item->data != NULL;
}

void wal_seal(struct write_ahead_log *log, uint64_t checkpoint) {
	for (struct transaction *each = log->first; each != NULL; each = each->next)
		if (each->checkpoint == TRANSACTION_OPEN)
			each->checkpoint = checkpoint;
}

void wal_drop_first_items(struct write_ahead_log *log) {
	log->size -= log->first->items.size;
	log->first->items.size = 0;
}

void wal_retire_first(struct write_ahead_log *log) {
	struct transaction *transaction = log->first;
	remember_commit(log, transaction);
	release_retained(log);
	log->size -= transaction->items.size;
	log->committed = transaction->checkpoint;
	log->first = transaction->next;
	log->retained = transaction;
	if (transaction->items.size > RETAINED_SIZE_MAX)
		release_retained(log);
}

bool wal_take_back(struct write_ahead_log *log, uint64_t checkpoint) {
	size_t count = 0;
	const struct past_commit *past = history_of(log, &count);
	if (log->retained == NULL || count < 2 || past[count - 2].checkpoint != checkpoint)
		return false;
	log->history.size -= sizeof(*past);
	log->committed = checkpoint;
	log->size += log->retained->items.size;
	log->retained->next = log->first;
	log->first = log->retained;
	log->retained = NULL;
	return true;
}

void wal_renew(struct write_ahead_log *log, uint64_t epoch) {
	release_retained(log);
	buffer_free(&log->spare);
	log->heading.size = 0;
	log->format = WAL_FORMAT;
	log->epoch = epoch;
}
