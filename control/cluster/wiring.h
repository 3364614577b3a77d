// Gives a crew's workers their tasks, and joins the tasks' channels to links as the plan numbers
// them.
#pragma once

#include "control/cluster/crew.h"

// The worker's link to the peer, made on first use.
struct link *wire_link(
	const struct crew *crew, struct worker *worker, struct task_place peer,
	struct weir_error *error);
// Add mail tasks first, and then the job's in order of stage and index.
int wire_mail_task(struct crew *crew, uint32_t peer, struct weir_error *error);
int wire_job_task(
	struct crew *crew, const struct weir_stage *stage, uint32_t index,
	struct weir_error *error);
