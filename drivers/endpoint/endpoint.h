// An operator with a `run` callback, or one that the program drives, works through an endpoint. On
// the worker, its task runs an adapter that trades transfers with the endpoint's thread.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/runtime/task.h"

// The frames that an endpoint with WEIR_IN_PLACE may hold.
#define ENDPOINT_FRAME_BYTES (1536 * KIB)

extern const struct weir_operator from_program_operator;
extern const struct weir_operator to_program_operator;

static inline bool stage_has_endpoints(const struct weir_stage *stage) {
	return stage->info.op->run != NULL || (stage->traits & WEIR_PROGRAM) != 0;
}

// Makes the task pass its records to or from an endpoint. The endpoint is created when the task is
// opened.
void endpoint_adapt(struct task *task);
// Tells the endpoint's thread to return. Call it for all tasks before closing any, so that stuck
// threads are waited for together.
void endpoint_stop(struct task *task);
