#include "control/metrics/task_index.h"

#include <stdlib.h>

// The interval between samples is at least this long for each task and for each channel, so that
// sampling takes a small, fixed share of a core however large the job is.
#define INTERVAL_PER_TASK (120 * MICROSECOND)
#define INTERVAL_PER_CHANNEL (10 * MICROSECOND)

static void add_stage(struct task_index *index, const struct weir_stage *stage) {
	const struct stage_plan *planned = &index->plan->stages[stage->info.index];
	index->first_task[stage->info.index] = index->task_count;
	index->channel_count += stage->info.parallelism * planned->inputs;
	for (uint32_t i = 0; i < stage->info.parallelism; i++) {
		uint32_t *rows = index->rows[stage->places[i].node];
		index->tasks[index->task_count++] = (struct indexed_task){
			stage,
			i,
			stage->places[i].node,
			plan_worker(index->plan, stage, i),
			.row = rows[TABLE_TASKS]++,
			rows[TABLE_INPUTS],
			rows[TABLE_OUTPUTS]};
		rows[TABLE_INPUTS] += planned->inputs;
		rows[TABLE_OUTPUTS] += planned->outputs;
	}
}

struct task_index *task_index_new(const struct plan *plan) {
	const struct job *job = plan->job;
	size_t tasks = 0;
	for (uint32_t i = 0; i < job->stage_count; i++)
		tasks += job->stages[i].info.parallelism;
	struct task_index *index = malloc(sizeof(*index) + tasks * sizeof(*index->tasks));
	if (index == NULL)
		return NULL;
	*index =
		(struct task_index){plan, job, max_u64(SAMPLE_INTERVAL, tasks * INTERVAL_PER_TASK)};
	for (uint32_t i = 0; i < job->stage_count; i++)
		add_stage(index, &job->stages[i]);
	for (uint32_t node = 0; node < job->node_count; node++) {
		uint32_t *rows = index->rows[node];
		rows[TABLE_EDGES] = plan->edge_count;
		rows[TABLE_WORKERS] = job->nodes[node].worker_count;
		rows[TABLE_HOT_KEYS] = job->stage_count * HOT_KEYS_SHOWN;
		uint64_t channels = rows[TABLE_INPUTS] + rows[TABLE_OUTPUTS];
		index->interval = max_u64(index->interval, channels * INTERVAL_PER_CHANNEL);
	}
	return index;
}

bool task_index_fits(const struct task_index *index, uint32_t node, const struct sample *sample) {
	const struct job *job = index->job;
	for (int table = 0; table < TABLES; table++)
		if (table != TABLE_LINKS &&
		    sample->head.rows[table] !=
		            (table < TABLE_INPUTS || sample->head.has_channels
		                     ? index->rows[node][table]
		                     : 0))
			return false;
	for (uint32_t row = 0; row < sample->head.rows[TABLE_LINKS]; row++) {
		const uint64_t *link = sample_row(sample, TABLE_LINKS, row);
		if (link[LINK_WORKER] >= job->nodes[node].worker_count ||
		    link[LINK_PEER_NODE] >= job->node_count ||
		    link[LINK_PEER_WORKER] >= job->nodes[link[LINK_PEER_NODE]].worker_count)
			return false;
	}
	return true;
}
