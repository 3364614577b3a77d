#include "control/metrics/picture.h"

#include <stdlib.h>

// Time between readings for each thing that is read, so that reading takes a fixed, small share of
// a core however large the job is.
#define TASK_ALLOWANCE (120 * MICROSECOND)
#define CHANNEL_ALLOWANCE (10 * MICROSECOND)

static void add_stage(struct roster *roster, const struct weir_stage *stage) {
	const struct plan *plan = roster->plan;
	for (uint32_t index = 0; index < stage->info.parallelism; index++) {
		uint32_t node = stage->places[index].node;
		uint32_t *rows = roster->rows[node];
		roster->tasks[roster->first_task[stage->info.index] + index] = (struct roster_task){
			stage,
			index,
			node,
			plan_worker(plan, stage, index),
			rows[TABLE_TASKS]++,
			rows[TABLE_INPUTS],
			rows[TABLE_OUTPUTS]};
		rows[TABLE_INPUTS] += plan->stages[stage->info.index].inputs;
		rows[TABLE_OUTPUTS] += plan->stages[stage->info.index].outputs;
	}
}

struct roster *roster_new(const struct plan *plan) {
	const struct job *job = plan->job;
	struct roster head = {plan, job};
	for (uint32_t i = 0; i < job->stage_count; i++)
		head.first_task[i + 1] = head.first_task[i] + job->stages[i].info.parallelism;
	uint32_t tasks = head.first_task[job->stage_count];
	struct roster *roster = malloc(sizeof(*roster) + tasks * sizeof(*roster->tasks));
	if (roster == NULL || (head.rows = calloc(job->node_count, sizeof(*head.rows))) == NULL) {
		free(roster);
		return NULL;
	}
	*roster = head;
	for (uint32_t i = 0; i < job->stage_count; i++)
		add_stage(roster, &job->stages[i]);
	roster->interval = max_u64(READING_INTERVAL, tasks * TASK_ALLOWANCE);
	for (uint32_t node = 0; node < job->node_count; node++) {
		uint32_t *rows = roster->rows[node];
		rows[TABLE_EDGES] = plan->edge_count;
		rows[TABLE_WORKERS] = job->nodes[node].worker_count;
		roster->interval =
			max_u64(roster->interval,
		                (rows[TABLE_INPUTS] + rows[TABLE_OUTPUTS]) * CHANNEL_ALLOWANCE);
	}
	return roster;
}

void roster_free(struct roster *roster) {
	if (roster != NULL)
		free(roster->rows);
	free(roster);
}

bool roster_admits(const struct roster *roster, uint32_t node, const struct reading *reading) {
	const struct job *job = roster->job;
	for (int table = 0; table < TABLES; table++)
		if (table != TABLE_LINKS && reading->rows[table] != roster->rows[node][table] &&
		    (table < TABLE_INPUTS || reading->rows[table] != 0))
			return false;
	for (uint32_t row = 0; row < reading->rows[TABLE_LINKS]; row++) {
		const uint64_t *link = reading_row(reading, TABLE_LINKS, row);
		if (link[LINK_WORKER] >= job->nodes[node].worker_count ||
		    link[LINK_PEER_NODE] >= job->node_count ||
		    link[LINK_PEER_WORKER] >= job->nodes[link[LINK_PEER_NODE]].worker_count)
			return false;
	}
	return true;
}
