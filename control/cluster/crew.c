#include "control/cluster/crew.h"

#include "control/cluster/mail.h"
#include "control/cluster/wiring.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/task/state.h"

#include <stdlib.h>

#define MEASURING_PROBES 100

static struct worker *new_worker(struct crew *crew, uint32_t index) {
	const struct plan *plan = crew->plan;
	const struct worker_plan *own = &plan->workers[plan->first_worker[crew->node] + index];
	struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof(*worker));
	if (worker == NULL)
		return NULL;
	*worker = (struct worker){
		.config.aligned_timeout = plan->job->settings.checkpoint.aligned_timeout,
		.config.block_timeout = plan->job->settings.block_timeout,
		.inputs = calloc(own->inputs + 1, sizeof(struct input_channel)),
		.outputs = calloc(own->outputs + 1, sizeof(struct output_channel)),
		.cursors = calloc(own->outputs + 1, sizeof(struct cursor)),
		.tasks = calloc(own->tasks + 1, sizeof(struct weir_task)),
		.fronts = calloc(own->tasks + 1, sizeof(struct weir_task *)),
		.mail_count = own->mail_tasks,
	};
	list_init(&worker->runnable);
	list_init(&worker->timers);
	if (worker->inputs == NULL || worker->outputs == NULL || worker->cursors == NULL ||
	    worker->tasks == NULL || worker->fronts == NULL) {
		worker_free(worker);
		return NULL;
	}
	worker->input_count = own->inputs;
	worker->output_count = own->outputs;
	return worker;
}

static int add_worker(
	struct crew *crew, uint32_t generation, const struct platform *platform,
	struct weir_error *error) {
	const struct plan *plan = crew->plan;
	uint32_t index = crew->worker_count;
	struct worker *worker = new_worker(crew, index);
	if (worker == NULL)
		return error_no_memory(error);
	crew->workers[crew->worker_count++] = worker;
	crew->hubs[index] = &worker->hub;
	struct hub_config config = {
		.node = crew->node,
		.worker = index,
		.node_count = plan->job->node_count,
		.first_worker = plan->first_worker,
		.generation = generation,
		.datagram_max = plan->datagram_max,
		.failure_timeout = plan->job->settings.network.failure_timeout,
		.key = platform->key,
		.pool = platform->seats[index].pool,
		.port = platform->seats[index].port,
		.world = platform->world,
		.bell = platform->seats[index].bell,
		.control = platform->control,
		.siblings = crew->hubs,
	};
	memcpy(config.job, plan->digests, sizeof(config.job));
	return hub_init(&worker->hub, &config, error);
}

static int link_all_pairs(struct crew *crew, struct weir_error *error) {
	const struct job *job = crew->plan->job;
	for (uint32_t own = 0; own < crew->worker_count; own++)
		crew->hubs[own]->config.extra_probes = MEASURING_PROBES;
	for (uint32_t own = 0; own < crew->worker_count; own++)
		for (uint32_t node = 0; node < job->node_count; node++)
			for (uint32_t peer = 0; peer < job->nodes[node].worker_count; peer++)
				if (wire_link(
					    crew, crew->workers[own],
					    (struct task_place){node, peer}, error) == NULL)
					return -1;
	return 0;
}

static int assemble(
	struct crew *crew, uint32_t generation, const struct platform *platform,
	struct weir_error *error) {
	const struct job *job = crew->plan->job;
	uint32_t tasks = 0;
	while (crew->worker_count < job->nodes[crew->node].worker_count) {
		tasks +=
			crew->plan
				->workers[crew->plan->first_worker[crew->node] + crew->worker_count]
				.tasks;
		if (add_worker(crew, generation, platform, error) < 0)
			return -1;
	}
	if ((crew->tasks = calloc(tasks + 1, sizeof(struct weir_task *))) == NULL)
		return error_no_memory(error);
	for (uint32_t peer = 0; peer < job->node_count; peer++)
		if ((peer == 0) != (crew->node == 0) && wire_mail_task(crew, peer, error) < 0)
			return -1;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		for (uint32_t index = 0; index < stage->info.parallelism; index++)
			if (stage->places[index].node == crew->node &&
			    wire_job_task(crew, stage, index, error) < 0)
				return -1;
	return 0;
}

struct crew *crew_new(
	const struct plan *plan, uint32_t node, uint32_t generation, bool all_pairs,
	const struct platform *platform, struct weir_error *error) {
	struct crew *crew = calloc(1, sizeof(*crew));
	if (crew == NULL) {
		error_no_memory(error);
		return NULL;
	}
	crew->plan = plan;
	crew->node = node;
	crew->disks = platform->disks;
	crew->mail_stage = mail_stage();
	if (assemble(crew, generation, platform, error) < 0 ||
	    (all_pairs && link_all_pairs(crew, error) < 0)) {
		crew_free(crew);
		return NULL;
	}
	return crew;
}

void crew_free(struct crew *crew) {
	if (crew == NULL)
		return;
	for (uint32_t i = 0; i < crew->worker_count; i++)
		worker_close_tasks(crew->workers[i]);
	for (uint32_t i = 0; i < crew->worker_count; i++)
		worker_free(crew->workers[i]);
	mail_discard(&crew->mail);
	free(crew->tasks);
	free(crew);
}

void crew_ring(const struct crew *crew) {
	for (uint32_t i = 0; i < crew->worker_count; i++)
		bell_ring(crew->hubs[i]->config.bell);
}

const struct link *crew_next_link(const struct crew *crew, struct link_cursor *cursor) {
	for (; cursor->worker < crew->worker_count; cursor->worker++, cursor->next = 0) {
		const struct hub *hub = crew->hubs[cursor->worker];
		while (cursor->next < hub->link_count)
			if (hub->links[cursor->next++]->local == NULL)
				return hub->links[cursor->next - 1];
	}
	return NULL;
}

static int by_address(const void *wanted, const void *element) {
	const struct channel_address *address = wanted;
	const struct weir_task_info *info = &(*(struct weir_task *const *)element)->info;
	int stages = (int)address->stage - (int)info->stage->info.index;
	return stages != 0 ? stages : (int)address->task - (int)info->index;
}

struct weir_task *const *crew_find(const struct crew *crew, uint32_t stage, uint32_t index) {
	const struct channel_address address = {stage, index};
	return bsearch(&address, crew->tasks, crew->task_count, sizeof(*crew->tasks), by_address);
}
