// Says where each of the job's tasks has its rows in the samples of its node.
#pragma once

#include "control/metrics/sample.h"
#include "control/plan/plan.h"
#include "dataplane/base/units.h"

#define SAMPLE_INTERVAL (200 * MILLISECOND)

struct task_index {
	const struct plan *plan;
	const struct job *job;
	uint64_t interval; // between samples: SAMPLE_INTERVAL, or longer for a very large job
	uint32_t task_count;
	uint32_t channel_count;
	uint32_t first_task[STAGES_MAX];
	// By node, the rows of each table in a sample with channels. Links are not counted.
	uint32_t rows[NODES_MAX][TABLES];
	struct indexed_task {
		const struct weir_stage *stage;
		uint32_t index; // within the stage
		uint32_t node;
		uint32_t worker; // among the job's workers
		uint32_t row;
		uint32_t first_input;
		uint32_t first_output;
	} tasks[]; // by stage, then index
};

// The caller frees it. NULL when out of memory.
struct task_index *task_index_new(const struct plan *plan);
// Whether a sample from this node has the rows that it must, and names only workers that exist.
bool task_index_fits(const struct task_index *index, uint32_t node, const struct sample *sample);

static inline const struct indexed_task *
task_index_find(const struct task_index *index, const struct weir_stage *stage, uint32_t task) {
	return &index->tasks[index->first_task[stage->info.index] + task];
}

#define EACH_TASK(task, index, stage) \
	for (const struct indexed_task *(task) = task_index_find(index, stage, 0); \
	     (task) < task_index_find(index, stage, (stage)->info.parallelism); (task)++)
