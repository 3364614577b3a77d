// Within control/diagnosis: one look at a picture.
#pragma once

#include "control/base/human.h"
#include "control/diagnosis/diagnosis.h"
#include "control/metrics/figures.h"

#define WORKS_HARD 0.8
// A worker that is off its CPU this much answers late, which looks like a slow link or stage.
#define STARVED 0.5

// A stage over the whole window.
struct stage_load {
	const struct roster_task *hardest; // the task that works most
	struct task_load hardest_load;
	const struct roster_task *most_held;
	double held;       // of that task
	double held_sum;   // over all tasks
	double busy;       // of the busiest task
	double core;       // the most that it takes of any one worker
	double records_in; // a second
	double records_out;
	bool always_held;    // in every slice of the window, some task's level is HIGH
	bool always_swamped; // in every slice, some task works flat out and has more waiting
	enum { STAGE_UNSEEN, STAGE_CLEARED, STAGE_EXPLAINED } outcome;
	bool blamed;
};

struct inquiry {
	const struct picture *picture;
	const struct roster *roster;
	const struct job *job;
	struct span window;
	uint32_t slice; // readings
	double *shares; // as span_worker_shares
	struct stage_load *stages;
	json_t *findings;
	bool names_keys;
};

static inline struct stage_load *
load_of(const struct inquiry *inquiry, const struct weir_stage *stage) {
	return &inquiry->stages[stage->info.index];
}

// `worker` is one of the node's.
static inline double
preempted_share(const struct inquiry *inquiry, uint32_t node, uint32_t worker) {
	return change_share(
		span_change(inquiry->window, node, TABLE_WORKERS, worker), WORKER_PREEMPTED);
}

#define EACH_SLICE(span, inquiry) \
	for (struct span span = {(inquiry)->picture, 0, (inquiry)->slice}; \
	     (span).older <= (inquiry)->window.older; \
	     (span).newer = (span).older, (span).older += (inquiry)->slice)

// Adds a finding, unless one of this cause is there for the stage, and takes the two texts. `task`
// may be NULL if only the node is known. Returns the finding, to add to, or NULL.
json_t *inquiry_find(
	struct inquiry *inquiry, const char *cause, const struct roster_task *task, uint32_t node,
	json_t *evidence, json_t *advice);

// flow.c: follows backpressure to its roots.
void examine_flow(struct inquiry *inquiry);
// culprit.c: why a stage that works flat out is behind. `sender` waits for it, or is NULL.
bool blame_stage(
	struct inquiry *inquiry, const struct weir_stage *stage, const struct weir_stage *sender);
// Looks at this stage and upstream for one that multiplies its input.
void blame_fan_out(struct inquiry *inquiry, const struct weir_stage *stage);
// network.c. Whether a link explains the edge's waits, given that its receivers are this busy.
bool blame_network(struct inquiry *inquiry, const struct edge *edge, double busy);
// Reports steady loss that has not held anything back.
void examine_loss(struct inquiry *inquiry);
// checkpoints.c
void examine_checkpoints(struct inquiry *inquiry);
