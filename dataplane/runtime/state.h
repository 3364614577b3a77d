// Connects a task to the backend of its keyed state.
#pragma once

#include "dataplane/runtime/task.h"
#include "dataplane/state/kv_store.h"

// Gives the task its keyed state: in memory if `stores` is NULL, and otherwise in a store from it.
// Of `config`, the caller fills in `memory` and `store_count`.
int task_add_state(
	struct task *task, struct kv_factory *stores, struct kv_config config,
	struct weir_error *error);

// These two also accept a task without keyed state.
bool task_can_snapshot_state(struct task *task);
int task_snapshot_state(struct task *task, struct snapshot *snapshot);
// As weir_state_lookup, without tracking owners.
int task_state_lookup(struct task *task, const struct weir_batch *batch, void **values);
