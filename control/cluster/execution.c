#include "control/cluster/execution.h"

#include "control/cluster/control_channel.h"
#include "control/cluster/wiring.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/state.h"

#include <stdlib.h>

#define MEASURING_PROBES 100

static struct worker *new_worker(struct execution *execution, uint32_t index) {
	const struct plan *plan = execution->plan;
	const struct worker_plan *own = &plan->workers[plan->first_worker[execution->node] + index];
	struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof(*worker));
	if (worker == NULL)
		return NULL;
	*worker = (struct worker){
		.config.aligned_timeout = plan->job->settings.checkpoint.aligned_timeout,
		.config.block_timeout = plan->job->settings.block_timeout,
		.inputs = calloc(own->inputs + 1, sizeof(struct input_channel)),
		.outputs = calloc(own->outputs + 1, sizeof(struct send_stream)),
		.cursors = calloc(own->outputs + 1, sizeof(struct cursor)),
		.tasks = calloc(own->tasks + 1, sizeof(struct weir_task)),
		.notifiable = calloc(own->tasks + 1, sizeof(struct weir_task *)),
		.control_task_count = own->control_tasks,
	};
	list_init(&worker->runnable);
	list_init(&worker->timers);
	if (worker->inputs == NULL || worker->outputs == NULL || worker->cursors == NULL ||
	    worker->tasks == NULL || worker->notifiable == NULL) {
		worker_free(worker);
		return NULL;
	}
	worker->input_count = own->inputs;
	worker->output_count = own->outputs;
	return worker;
}

static int add_worker(
	struct execution *execution, uint32_t incarnation, const struct platform *platform,
	struct weir_error *error) {
	const struct plan *plan = execution->plan;
	uint32_t index = execution->worker_count;
	struct worker *worker = new_worker(execution, index);
	if (worker == NULL)
		return error_no_memory(error);
	execution->workers[execution->worker_count++] = worker;
	execution->transports[index] = &worker->transport;
	struct transport_config config = {
		.node = execution->node,
		.worker = index,
		.node_count = plan->job->node_count,
		.first_worker = plan->first_worker,
		.incarnation = incarnation,
		.datagram_max = plan->datagram_max,
		.failure_timeout = plan->job->settings.network.failure_timeout,
		.key = platform->key,
		.pool = platform->resources[index].pool,
		.port = platform->resources[index].port,
		.env = platform->env,
		.doorbell = platform->resources[index].doorbell,
		.control = platform->control,
		.siblings = execution->transports,
	};
	memcpy(config.job, plan->digests, sizeof(config.job));
	return transport_init(&worker->transport, &config, error);
}

static int link_all_pairs(struct execution *execution, struct weir_error *error) {
	const struct job *job = execution->plan->job;
	for (uint32_t own = 0; own < execution->worker_count; own++)
		execution->transports[own]->config.extra_probes = MEASURING_PROBES;
	for (uint32_t own = 0; own < execution->worker_count; own++)
		for (uint32_t node = 0; node < job->node_count; node++)
			for (uint32_t peer = 0; peer < job->nodes[node].worker_count; peer++)
				if (wire_link(
					    execution, execution->workers[own],
					    (struct task_place){node, peer}, error) == NULL)
					return -1;
	return 0;
}

static int assemble(
	struct execution *execution, uint32_t incarnation, const struct platform *platform,
	struct weir_error *error) {
	const struct job *job = execution->plan->job;
	uint32_t tasks = 0;
	while (execution->worker_count < job->nodes[execution->node].worker_count) {
		tasks += execution->plan
				 ->workers
					 [execution->plan->first_worker[execution->node] +
		                          execution->worker_count]
				 .tasks;
		if (add_worker(execution, incarnation, platform, error) < 0)
			return -1;
	}
	if ((execution->tasks = calloc(tasks + 1, sizeof(struct weir_task *))) == NULL)
		return error_no_memory(error);
	for (uint32_t peer = 0; peer < job->node_count; peer++)
		if ((peer == 0) != (execution->node == 0) &&
		    wire_control_task(execution, peer, error) < 0)
			return -1;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		for (uint32_t index = 0; index < stage->info.parallelism; index++)
			if (stage->places[index].node == execution->node &&
			    wire_job_task(execution, stage, index, error) < 0)
				return -1;
	return 0;
}

struct execution *execution_new(
	const struct plan *plan, uint32_t node, uint32_t incarnation, bool all_pairs,
	const struct platform *platform, struct weir_error *error) {
	struct execution *execution = calloc(1, sizeof(*execution));
	if (execution == NULL) {
		error_no_memory(error);
		return NULL;
	}
	execution->plan = plan;
	execution->node = node;
	execution->disks = platform->disks;
	execution->control_channel_stage = control_channel_stage();
	if (assemble(execution, incarnation, platform, error) < 0 ||
	    (all_pairs && link_all_pairs(execution, error) < 0)) {
		execution_free(execution);
		return NULL;
	}
	return execution;
}

void execution_free(struct execution *execution) {
	if (execution == NULL)
		return;
	for (uint32_t i = 0; i < execution->worker_count; i++)
		worker_close_tasks(execution->workers[i]);
	for (uint32_t i = 0; i < execution->worker_count; i++)
		worker_free(execution->workers[i]);
	control_channel_discard(&execution->messages);
	free(execution->tasks);
	free(execution);
}

void execution_ring(const struct execution *execution) {
	for (uint32_t i = 0; i < execution->worker_count; i++)
		doorbell_ring(execution->transports[i]->config.doorbell);
}

const struct link *
execution_next_link(const struct execution *execution, struct link_cursor *cursor) {
	for (; cursor->worker < execution->worker_count; cursor->worker++, cursor->next = 0) {
		const struct transport *transport = execution->transports[cursor->worker];
		while (cursor->next < transport->link_count)
			if (transport->links[cursor->next++]->local == NULL)
				return transport->links[cursor->next - 1];
	}
	return NULL;
}

static int by_address(const void *wanted, const void *element) {
	const struct channel_address *address = wanted;
	const struct weir_task_info *info = &(*(struct weir_task *const *)element)->info;
	int stages = (int)address->stage - (int)info->stage->info.index;
	return stages != 0 ? stages : (int)address->task - (int)info->index;
}

struct weir_task *const *
execution_find(const struct execution *execution, uint32_t stage, uint32_t index) {
	const struct channel_address address = {stage, index};
	return bsearch(
		&address, execution->tasks, execution->task_count, sizeof(*execution->tasks),
		by_address);
}
