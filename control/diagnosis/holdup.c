// What a checkpoint under way is waiting for, from the step that each task has reached.
#include "control/diagnosis/inquiry.h"

static enum checkpoint_wait
wait_of(const struct roster_task *task, const uint64_t *row, uint32_t id) {
	enum checkpoint_step step = row[TASK_CHECKPOINT] >> 8 == id
		? row[TASK_CHECKPOINT] & UINT8_MAX
		: CHECKPOINT_UNSEEN;
	if (step == CHECKPOINT_SAVING)
		return WAIT_SNAPSHOT;
	if (step == CHECKPOINT_POSTED)
		return WAIT_STORAGE;
	return task->stage->info.input_count == 0 && step != CHECKPOINT_DRAINING ? WAIT_START
										 : WAIT_ALIGNMENT;
}

// The sender of one of a task's input channels.
static struct task_ref
sender_of(const struct plan *plan, const struct roster_task *task, uint64_t channel) {
	for (const struct edge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
		if (edge->to == task->stage &&
		    channel - edge->first_input < edge_width(edge, edge->from))
			return (struct task_ref){
				edge->from,
				edge_peer(edge, task->index, channel - edge->first_input)};
	return (struct task_ref){0};
}

static struct checkpoint_blocker
describe(const struct picture *picture, enum checkpoint_wait wait, const struct roster_task *task) {
	const struct node *nodes = picture->roster->job->nodes;
	if (task == NULL) // all have acknowledged, and the first node is writing the log
		return checkpoint_blocker(WAIT_STORAGE, (struct task_ref){0}, nodes[0].name);
	const uint64_t *row = picture_row(picture, task->node, TABLE_TASKS, task->row);
	struct checkpoint_blocker blocker = checkpoint_blocker(
		wait, (struct task_ref){task->stage, task->index}, nodes[task->node].name);
	if ((row[TASK_CHECKPOINT] & UINT8_MAX) == CHECKPOINT_ALIGNING)
		blocker.sender = sender_of(picture->roster->plan, task, row[TASK_LATE_CHANNEL]);
	return blocker;
}

struct checkpoint_blocker
diagnose_holdup(const struct picture *picture, uint32_t id, uint64_t age, const json_t *saved) {
	const struct roster *roster = picture->roster;
	// A node that stays silent for longer has a blocked worker, and its last reading must do.
	for (uint32_t node = 0; node < roster->job->node_count; node++)
		if (picture->readings[node][0] == NULL ||
		    (picture->readings[node][0]->triggered != id && age < 2 * roster->interval))
			return (struct checkpoint_blocker){WAIT_NONE};
	enum checkpoint_wait first = WAIT_NONE;
	const struct roster_task *holder = NULL;
	bool holder_aligns = false;
	for (uint32_t i = 0; i < roster->job->stage_count; i++) {
		const struct weir_stage *stage = &roster->job->stages[i];
		const json_t *acks = json_object_get(saved, stage->info.name);
		EACH_TASK(task, roster, stage) {
			const uint64_t *row =
				picture_row(picture, task->node, TABLE_TASKS, task->row);
			enum checkpoint_wait wait = json_is_null(json_array_get(acks, task->index))
				? wait_of(task, row, id)
				: WAIT_NONE;
			// A sender whose output has yet to drain is waiting for one that aligns.
			bool aligns =
				row[TASK_CHECKPOINT] == ((uint64_t)id << 8 | CHECKPOINT_ALIGNING);
			if ((wait != WAIT_NONE && (first == WAIT_NONE || wait < first)) ||
			    (wait == WAIT_ALIGNMENT && wait == first && aligns && !holder_aligns)) {
				first = wait;
				holder = task;
				holder_aligns = aligns;
			}
		}
	}
	return describe(picture, first, holder);
}
