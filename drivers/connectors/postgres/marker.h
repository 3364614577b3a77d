// The table weir_commits, beside the target: one row for each writer, with its last checkpoint.
#pragma once

#include "drivers/connectors/postgres/table.h"
#include "drivers/connectors/spool/spool.h"

struct marker {
	struct session *session;
	const struct table *table;
	const struct weir_task_info *task;
	const struct spool *spool;
};

// These return 0, WEIR_CLOSED or -1.

// Creates weir_commits if need be. Refuses a table that has rows from after the checkpoint that the
// job starts from, or has lost some from before it.
int marker_check(const struct marker *marker);
// In a transaction: moves the marker up to `checkpoint`, unless it is there already. It waits for
// any transaction that is doing the same.
int marker_advance(const struct marker *marker, uint64_t checkpoint, bool *advanced);
