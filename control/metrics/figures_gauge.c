// The levels that operators publish, by stage, task and gauge.
#include "control/metrics/figures.h"

#define FIGURES(X) X(VALUE, "value", AMOUNT, "A level that the task's operator publishes")
DEFINE_FIGURES(figures, FIGURES);

static uint32_t named_in(const struct weir_stage *stage) {
	uint32_t count = 0;
	while (count < WEIR_GAUGES && stage->info.op->gauges[count] != NULL)
		count++;
	return count;
}

static uint32_t count_gauges(const struct picture *picture) {
	const struct job *job = picture->roster->job;
	uint32_t count = 0;
	for (uint32_t i = 0; i < job->stage_count; i++)
		count += named_in(&job->stages[i]) * job->stages[i].info.parallelism;
	return count;
}

static void read_gauge(struct span span, uint32_t id, struct item_figures *item) {
	const struct roster *roster = span.picture->roster;
	const struct weir_stage *stage = roster->job->stages;
	for (; id >= named_in(stage) * stage->info.parallelism; stage++)
		id -= named_in(stage) * stage->info.parallelism;
	uint32_t gauge = id / stage->info.parallelism;
	const struct roster_task *task = &roster
						  ->tasks[roster->first_task[stage->info.index] +
	                                                  id % stage->info.parallelism];
	*item = (struct item_figures){
		{{"stage", stage->info.name},
	         {"task", NULL, task->index},
	         {"node", roster->job->nodes[task->node].name},
	         {"name", stage->info.op->gauges[gauge]}},
		.stages = {stage}};
	uint64_t stored = task_change(span, task).after[TASK_GAUGE + gauge];
	item->unknown = stored == 0;
	item->values[VALUE] = item->unknown ? 0 : (double)(stored - 1);
}

const struct subject gauge_subject = {"gauge",           "gauges",     figures,
                                      COUNT_OF(figures), count_gauges, read_gauge};
