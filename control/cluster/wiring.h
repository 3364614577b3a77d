// Gives an execution's workers their tasks, and joins the tasks' channels to links as the plan
// numbers them.
#pragma once

#include "control/cluster/execution.h"

// The worker's link to the peer, made on first use.
struct link *wire_link(
	const struct execution *execution, struct worker *worker, struct task_place peer,
	struct weir_error *error);
// Add control channel tasks first, and then the job's in order of stage and index.
int wire_control_task(struct execution *execution, uint32_t peer, struct weir_error *error);
int wire_job_task(
	struct execution *execution, const struct weir_stage *stage, uint32_t index,
	struct weir_error *error);
