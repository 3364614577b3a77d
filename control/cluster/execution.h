// A node's workers for one attempt at the job, with their tasks, channels and links. A recovery
// throws the execution away and builds another, so nothing can survive a rollback by accident.
#pragma once

#include "control/cluster/platform.h"

struct execution {
	const struct plan *plan;
	uint32_t node;
	uint32_t worker_count;
	struct worker *workers[NODE_WORKERS_MAX];
	struct transport *transports[NODE_WORKERS_MAX];
	struct task **tasks; // the job's, by stage and index
	uint32_t task_count;
	struct kv_factory *kv_stores;
	struct weir_run run;
	struct weir_stage control_channel_stage;
	struct mpsc_queue messages; // from other nodes
};

// With `all_pairs`, every worker gets a link to every other node's, whether or not it needs one,
// and measures its round trip.
struct execution *execution_new(
	const struct plan *plan, uint32_t node, uint32_t incarnation, bool all_pairs,
	const struct platform *platform, struct weir_error *error);
// After its workers have stopped.
void execution_free(struct execution *execution);
// The task's place in `tasks`, or NULL if it is on another node.
struct task *const *
execution_find(const struct execution *execution, uint32_t stage, uint32_t index);
// After changing the workers' orders.
void execution_ring(const struct execution *execution);

// Walks the links to other nodes: start with a zeroed cursor. NULL at the end.
struct link_cursor {
	uint32_t worker;
	uint32_t next;
};

const struct link *
execution_next_link(const struct execution *execution, struct link_cursor *cursor);
