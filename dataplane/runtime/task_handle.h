// What an operator's code holds as its task. A task on a worker contains one. An endpoint has one
// of its own, since the endpoint's thread may outlive the task.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/base/env.h"
#include "dataplane/graph/stage.h"

struct weir_task {
	struct task *task; // NULL in an endpoint
	const struct weir_operator *op;
	void *data;
	struct weir_task_info info;
	struct env *env;
	void (*set_gauge)(struct weir_task *handle, uint32_t index, uint64_t value);
	uint64_t tallies[WEIR_TALLIES];

	bool saving;                    // weir_save may be called
	struct buffer saved;            // entries for the snapshot being taken
	struct buffer restored;         // entries that it starts from
	struct buffer restored_entries; // the same, as struct weir_entry
	struct weir_error error;
};

void task_handle_free(struct weir_task *handle);

// Both return 0, or -1 with the handle's error set.
int task_check_size(struct weir_task *handle, uint64_t size);
int task_check_batch(struct weir_task *handle, const struct weir_batch *batch);
