// One node's counters at one moment, as tables of numbers. It travels as a short string, so that
// thousands of tasks cost the control threads little, and never changes once it has been decoded.
#pragma once

#include "control/cluster/execution.h"

#include <jansson.h>

enum table {
	TABLE_TASKS, // the node's, by stage and index
	TABLE_EDGES, // all the job's, summed over the node's tasks
	TABLE_WORKERS,
	TABLE_LINKS,   // to other nodes
	TABLE_INPUTS,  // channels, by task; empty unless they were asked for
	TABLE_OUTPUTS, // the same
	TABLES,
};

enum {
	TASK_RECORDS_IN,
	TASK_RECORDS_OUT,
	TASK_BYTES_IN,
	TASK_BYTES_OUT,
	TASK_TURNS,
	TASK_TIME, // one for each task_state
	TASK_OUTPUT = TASK_TIME + TASK_STATES,
	TASK_OUTPUT_USED,
	TASK_EXCLUSIVE,
	TASK_EXCLUSIVE_USED,
	TASK_FLOATING,
	TASK_FLOATING_USED,
	TASK_CREDITS,
	TASK_BACKLOG,
	TASK_DEBLOAT,
	TASK_CHECKPOINT,
	TASK_LATE_CHANNEL, // while it aligns: one whose barrier it has not reached
	TASK_GAUGE,        // one for each of the operator's, as in task_counters
	TASK_COLUMNS = TASK_GAUGE + WEIR_GAUGES,
};

enum { EDGE_RECORDS, EDGE_BYTES, EDGE_CREDIT_WAIT, EDGE_NETWORK_WAIT, EDGE_COLUMNS };

enum {
	WORKER_USEFUL,
	WORKER_PREEMPTED,
	WORKER_MBUFS,
	WORKER_MBUFS_USED,
	WORKER_DROPS, // one for each drop_reason
	WORKER_COLUMNS = WORKER_DROPS + DROP_REASON_COUNT,
};

enum {
	LINK_WORKER,
	LINK_PEER_NODE,
	LINK_PEER_WORKER,
	LINK_SENT,
	LINK_RESENT,
	LINK_RECEIVED,
	LINK_WAITED,
	LINK_ROUND_TRIP,
	LINK_ROUND_TRIP_MIN,
	LINK_WINDOW,
	LINK_DROPS, // one for each drop_reason
	LINK_COLUMNS = LINK_DROPS + DROP_REASON_COUNT,
};

enum { INPUT_RECORDS, INPUT_BYTES, INPUT_QUEUED, INPUT_BUFFERS, INPUT_COLUMNS };
enum { OUTPUT_CREDITS, OUTPUT_BACKLOG, OUTPUT_CREDIT_WAIT, OUTPUT_NETWORK_WAIT, OUTPUT_COLUMNS };

extern const uint32_t table_columns[TABLES];
extern const char *const drop_names[DROP_REASON_COUNT];

struct reading {
	atomic_uint references;
	uint64_t time;      // from the start of the node's tasks
	uint32_t triggered; // the latest checkpoint that the node has heard of
	json_t *hot_keys;   // [{"stage", "task", "keys": [{"key", "share"}]}]
	json_t *nic;        // the device's own counters by name, or NULL
	uint32_t rows[TABLES];
	const uint64_t *tables[TABLES];
	uint64_t cells[];
};

static inline const uint64_t *
reading_row(const struct reading *reading, enum table table, uint32_t row) {
	return reading->tables[table] + (size_t)row * table_columns[table];
}

void reading_put_row(struct buffer *text, enum table table, const uint64_t *row);
// Takes the texts of all tables, and leaves them empty. NULL when out of memory.
json_t *reading_pack(struct buffer texts[TABLES]);
// From {"time", "triggered", "tables", "hot_keys", "nic"}. NULL if it is malformed or memory is
// short.
struct reading *reading_decode(const json_t *message);
// Both accept NULL, and may be called from any thread.
struct reading *reading_hold(struct reading *reading);
void reading_release(struct reading *reading);
