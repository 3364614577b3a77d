// Finds what a checkpoint in progress is waiting for, from the step that each task has reached.
#include "control/diagnosis/analysis.h"

#include <stdlib.h>

// For a task that has not acknowledged the checkpoint.
static enum checkpoint_wait wait_at(const struct indexed_task *task, enum checkpoint_step step) {
	if (step == CHECKPOINT_SAVING)
		return WAIT_SNAPSHOT;
	if (step == CHECKPOINT_POSTED)
		return WAIT_STORAGE;
	bool is_source = task->stage->info.input_count == 0;
	return is_source && step != CHECKPOINT_DRAINING ? WAIT_START : WAIT_ALIGNMENT;
}

// The sender of one of a task's input channels.
static struct task_ref
sender_of(const struct plan *plan, const struct indexed_task *task, uint64_t channel) {
	for (const struct edge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++) {
		uint64_t place = channel - edge->first_input;
		if (edge->to == task->stage && place < edge_width(edge, edge->from))
			return (struct task_ref){edge->from, edge_peer(edge, task->index, place)};
	}
	return (struct task_ref){0};
}

// Of the tasks that have not acknowledged, the one whose wait explains the others'.
static struct checkpoint_blocker
blocking_task(const struct metrics *metrics, uint32_t id, const bool *acknowledged) {
	const struct task_index *index = metrics->index;
	struct checkpoint_blocker blocker = {WAIT_NONE};
	for (uint32_t i = 0; i < index->task_count; i++) {
		const struct indexed_task *task = &index->tasks[i];
		const uint64_t *row =
			sample_row(metrics->samples[task->node][0], TABLE_TASKS, task->row);
		enum checkpoint_step step =
			row[TASK_CHECKPOINT] == id ? row[TASK_CHECKPOINT_STEP] : CHECKPOINT_UNSEEN;
		enum checkpoint_wait wait = wait_at(task, step);
		// Of those that wait for alignment, prefer one that can name the late channel.
		bool says_more = wait == blocker.wait && step == CHECKPOINT_ALIGNING &&
			blocker.sender.stage == NULL;
		if (acknowledged[i] ||
		    (blocker.wait != WAIT_NONE && wait >= blocker.wait && !says_more))
			continue;
		blocker = checkpoint_blocker(
			wait, (struct task_ref){task->stage, task->index},
			index->job->nodes[task->node].name);
		if (step == CHECKPOINT_ALIGNING)
			blocker.sender = sender_of(index->plan, task, row[TASK_LATE_CHANNEL]);
	}
	return blocker;
}

struct checkpoint_blocker
find_checkpoint_blocker(const struct metrics *metrics, const struct checkpoint_stats *checkpoint) {
	const struct task_index *index = metrics->index;
	struct checkpoint_blocker blocker = {WAIT_NONE};
	// Wait for a sample from after the trigger. A node that sends none for two intervals has a
	// blocked worker, and its last sample has to do.
	for (uint32_t node = 0; node < metrics->node_count; node++) {
		const struct sample *sample = metrics->samples[node][0];
		if (sample == NULL ||
		    (sample->head.triggered != checkpoint->id &&
		     checkpoint->age < 2 * index->interval))
			return blocker;
	}
	// Once all tasks have acknowledged, the first node is writing the checkpoint log.
	if (checkpoint->acknowledged == index->task_count)
		return checkpoint_blocker(
			WAIT_STORAGE, (struct task_ref){0}, index->job->nodes[0].name);
	bool *acknowledged = calloc(index->task_count, sizeof(*acknowledged));
	if (acknowledged == NULL)
		return blocker;
	for (uint32_t i = 0; i < checkpoint->row_count; i++) {
		struct task_ref task = checkpoint->rows[i].task;
		acknowledged[index->first_task[task.stage->info.index] + task.index] = true;
	}
	blocker = blocking_task(metrics, checkpoint->id, acknowledged);
	free(acknowledged);
	return blocker;
}
