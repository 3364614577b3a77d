// A task's keyed state, which is in memory (`keyed`) or in front of a disk (`cache`).
#pragma once

#include "dataplane/runtime/task.h"

// Gives the task a cache.
int task_use_disk(
	struct task *task, struct disk_maker *maker, struct disk_config config, uint64_t seed,
	struct weir_error *error);

// Both also suit a task without keyed state.
bool task_can_freeze(struct task *task);
int task_freeze(struct task *task, struct snapshot *snapshot);
// As weir_state_lookup, without tracking owners.
int task_state_lookup(struct task *task, const struct weir_batch *batch, void **values);
