// What the files of this module share about one task.
#pragma once

#include "dataplane/base/units.h"
#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/bad_records/journal.h"

#include <pthread.h>

// The bytes that do not yet fill a group of base64.
struct base64_carry {
	uint8_t bytes[3];
	uint32_t size;
};

struct bad_records {
	struct bad_records_stage *all;
	struct weir_task *task;
	struct weir_endpoint *endpoint;
	uint32_t gauge;
	bool skips;
	bool checkpoints;
	struct folder folder; // its paths are NULL if records are only counted

	// `succeed` commits from another thread, while this task's may still be committing.
	pthread_mutex_t lock;
	// One for each split that has skipped a record; without checkpoints, one for the task.
	struct bad_journal *journals;
	void *by_split;      // for tsearch
	bool stale;          // at least one journal is stale
	uint64_t tails_size; // an upper bound on the bytes in all tails
	uint64_t count;
	uint64_t count_at_open;

	struct bad_journal *current; // between bad_records_begin and bad_records_end
	struct base64_carry carry;
	struct buffer line;  // of JSON, on its way to the current journal
	struct buffer entry; // scratch space for a position and its journal
};

static inline const struct weir_stage_info *bad_records_stage_info(const struct bad_records *bad) {
	return weir_stage_info(weir_task_info(bad->task)->stage);
}

// NULL if the split has skipped nothing.
struct bad_journal *find_journal(const struct bad_records *bad, uint32_t split);
// Adds it if need be. NULL with the task's error set when out of memory.
struct bad_journal *need_journal(struct bad_records *bad, uint32_t split);
