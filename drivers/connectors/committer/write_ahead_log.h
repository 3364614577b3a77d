// A writer's write-ahead log: the output that it has taken and not yet committed. It is kept in
// memory and saved in each checkpoint, for targets that cannot hold a transaction across a crash.
#pragma once

#include "dataplane/base/buffer.h"

#define TRANSACTION_OPEN UINT64_MAX

// The output between two barriers, as items whose content only the sink knows.
struct transaction {
	struct transaction *next;
	uint64_t checkpoint; // of the barrier that ended it, or TRANSACTION_OPEN
	uint64_t records;
	struct buffer items;
};

// Logs of format 1 come from the checkpoints of weir's first release. They have no record counts
// and no history, and their writer stored no commit marker before its first commit.
enum { WAL_FORMAT_FIRST = 1, WAL_FORMAT = 2 };

struct write_ahead_log {
	uint32_t writer;       // the index of the task that filled it
	uint32_t format;       // tells the sink how to read the items of a restored log
	uint64_t epoch;        // in which it was filled
	uint64_t committed;    // the checkpoint of its last transaction in the target; 0 for none
	char *target;          // the table or topic, as the job names it
	struct buffer heading; // what all items share, such as column names; set by the sink
	struct transaction *first; // the oldest that is not committed
	size_t size;               // of the items from `first` on

	// The last committed transaction, unless it is large, in case a failover loses it.
	struct transaction *retained;
	struct buffer history; // the record counts of the latest commits
	// These are kept for reuse, because faulting in fresh pages costs more than filling them.
	struct buffer spare;
	struct buffer entry;
};

// Returns room for an item that holds `records` records, in the open transaction. NULL when out of
// memory.
uint8_t *wal_add(struct write_ahead_log *log, size_t size, uint64_t records);
// Takes the next item off `items`. Returns false at the end.
bool wal_next_item(struct weir_bytes *items, struct weir_bytes *item);
// Frees the first transaction's items, for a sink that has handed them to the target.
void wal_drop_first_items(struct write_ahead_log *log);

// The rest is for the committer.

// Both return 0 or -1. Call wal_free in any case.
int wal_init(
	struct write_ahead_log *log, uint32_t writer, uint64_t epoch, const char *target,
	struct weir_error *error);
int wal_load(struct write_ahead_log *log, struct weir_entry entry, struct weir_error *error);
void wal_free(struct write_ahead_log *log);

// Ends the open transaction at this checkpoint.
void wal_seal(struct write_ahead_log *log, uint64_t checkpoint);
int wal_save(struct write_ahead_log *log, struct weir_task *task);

// Notes that the first transaction is in the target.
void wal_retire_first(struct write_ahead_log *log);
// Undoes the last wal_retire_first, if that brings `committed` back to `checkpoint`.
bool wal_take_back(struct write_ahead_log *log, uint64_t checkpoint);
// Readies a restored log, which has nothing left to commit, for the items of a new epoch.
void wal_renew(struct write_ahead_log *log, uint64_t epoch);

struct commit_span {
	uint64_t first_checkpoint;
	uint64_t records;
	bool exact; // false if the history does not reach back that far, and there were more
};

// What was committed after `checkpoint`.
struct commit_span wal_committed_after(const struct write_ahead_log *log, uint64_t checkpoint);

static inline bool wal_has_due(const struct write_ahead_log *log, uint64_t checkpoint) {
	return log->first != NULL && log->first->checkpoint != TRANSACTION_OPEN &&
		log->first->checkpoint <= checkpoint;
}
