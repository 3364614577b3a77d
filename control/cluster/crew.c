#include "control/cluster/crew.h"

#include "control/cluster/mail.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/task/state.h"
#include "drivers/connectors/endpoint/endpoint.h"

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

static struct link *
link_to(const struct crew *crew, struct worker *worker, struct task_place peer,
        struct weir_error *error) {
	const struct node *node = &crew->plan->job->nodes[peer.node];
	struct port_route route = {
		.ip = node->ip, .udp = node->udp + peer.worker, .node = peer.node};
	return hub_link(&worker->hub, &route, peer.worker, error);
}

// What a task needs to be set up, be it the job's or one that carries mail.
struct task_shape {
	const struct weir_stage *stage;
	uint32_t index;
	uint32_t gates;
	struct task_slot slot;
	struct stage_plan channels;
	uint32_t shared;
	uint64_t debloat_target;
};

static struct weir_task *add_task(
	struct crew *crew, struct worker *worker, const struct task_shape *shape,
	struct weir_error *error) {
	const struct plan *plan = crew->plan;
	struct weir_task *task = &worker->tasks[worker->task_count++];
	task->worker = worker;
	task->world = worker->hub.config.world;
	task->op = shape->stage->info.op;
	task->info = (struct weir_task_info){
		shape->stage, &crew->run, shape->index, shape->channels.inputs};
	task->inputs = worker->inputs + shape->slot.first_input;
	task->reader.open_channels = shape->channels.inputs;
	task->writer.output = (struct output){
		.task = task,
		.channels = worker->outputs + shape->slot.first_output,
		.cursors = worker->cursors + shape->slot.first_output,
		.channel_count = shape->channels.outputs,
		.payload_max = plan->payload_max,
		.shared_max = shape->shared,
		.flush_timeout = shape->channels.flush_timeout,
	};
	list_init(&task->run_node);
	list_init(&task->timer_node);
	list_init(&task->reader.ready);
	list_init(&task->writer.output.opened);
	debloat_init(
		&task->debloat, shape->debloat_target, plan->debloat_period, plan->payload_max);
	task->gates = calloc(shape->gates + 1, sizeof(struct gate));
	task->writer.lanes = calloc(shape->channels.lanes + 1, sizeof(struct lane));
	if (task->gates == NULL || task->writer.lanes == NULL) {
		error_no_memory(error);
		return NULL;
	}
	return task;
}

static struct gate *add_gate(
	struct weir_task *task, uint32_t first, uint32_t count, uint32_t exclusive,
	uint32_t floating) {
	struct gate *gate = &task->gates[task->gate_count++];
	*gate = (struct gate){
		.task = task, .channels = task->inputs + first, .channel_count = count};
	gate_init(gate, exclusive, floating, task->info.stage->info.record_max);
	for (uint32_t i = 0; i < count; i++)
		gate->channels[i].number = first + i;
	return gate;
}

static int add_mail_task(struct crew *crew, uint32_t peer, struct weir_error *error) {
	struct worker *worker = crew->workers[0];
	assert(worker != NULL);
	uint32_t own_index = worker->task_count;
	uint32_t peer_index = peer == 0 ? crew->node - 1 : 0;
	const struct task_shape shape = {&crew->mail_stage,
	                                 peer,
	                                 1,
	                                 {own_index, own_index},
	                                 {.inputs = 1, .outputs = 1, .lanes = 1},
	                                 MAIL_SHARED,
	                                 0};
	struct weir_task *task = add_task(crew, worker, &shape, error);
	struct link *link =
		task != NULL ? link_to(crew, worker, (struct task_place){peer, 0}, error) : NULL;
	if (link == NULL)
		return -1;
	input_init(task->inputs, add_gate(task, 0, 1, MAIL_EXCLUSIVE, 0), link, peer_index);
	struct output *output = &task->writer.output;
	output->urgent = true;
	output->channels->output = output;
	output_channel_init(
		output->channels, link, peer_index, MAIL_EXCLUSIVE, task->debloat.allowance);
	task->writer.lanes[task->writer.lane_count++] = (struct lane){.count = 1};
	worker->fronts[worker->front_count++] = task;
	return mail_adapt(task, &crew->mail, error);
}

static int wire_gate(
	struct crew *crew, struct weir_task *task, const struct edge *edge,
	struct weir_error *error) {
	const struct plan *plan = crew->plan;
	uint32_t index = task->info.index;
	struct gate *gate = add_gate(
		task, edge->first_input, edge_width(edge, edge->from), plan->exclusive,
		plan->workers[plan_worker(plan, edge->to, index)].floating);
	for (uint32_t place = 0; place < gate->channel_count; place++) {
		uint32_t peer = edge_peer(edge, index, place);
		struct link *link = link_to(crew, task->worker, edge->from->places[peer], error);
		if (link == NULL)
			return -1;
		const struct task_slot *slot = &plan->stages[edge->from->info.index].slots[peer];
		input_init(
			&gate->channels[place], gate, link,
			slot->first_output + edge->first_output + edge_place(edge, index));
	}
	return 0;
}

static int wire_lanes(
	struct crew *crew, struct weir_task *task, const struct edge *edge,
	struct weir_error *error) {
	const struct plan *plan = crew->plan;
	struct writer *writer = &task->writer;
	uint32_t index = task->info.index;
	uint32_t width = edge_width(edge, edge->to);
	assert(width > 0);
	for (uint32_t place = 0; place < width; place++) {
		uint32_t peer = edge_peer(edge, index, place);
		struct link *link = link_to(crew, task->worker, edge->to->places[peer], error);
		if (link == NULL)
			return -1;
		struct output_channel *channel =
			&writer->output.channels[edge->first_output + place];
		channel->output = &writer->output;
		channel->address = (struct channel_address){
			edge->to->info.index, peer, edge->first_input + edge_place(edge, index)};
		output_channel_init(
			channel, link,
			plan->stages[edge->to->info.index].slots[peer].first_input +
				channel->address.channel,
			plan->exclusive, task->debloat.allowance);
		if (edge->exchange == WEIR_BROADCAST)
			writer->lanes[writer->lane_count++] =
				(struct lane){edge->first_output + place, 1};
	}
	if (edge->exchange != WEIR_BROADCAST)
		writer->lanes[writer->lane_count++] = (struct lane){
			edge->first_output, width,
			.hashed = edge->exchange == WEIR_HASH && width > 1, .next = index % width};
	if (!stage_combines(edge->to))
		return 0;
	struct lane *lane = &writer->lanes[writer->lane_count - 1];
	lane->combiner = combiner_new(&writer->output, lane->first, width, edge->to);
	writer->combines = true;
	return lane->combiner != NULL ? 0 : error_no_memory(error);
}

static int add_state(struct crew *crew, struct weir_task *task, struct weir_error *error) {
	const struct job *job = crew->plan->job;
	const struct weir_operator *op = task->info.stage->info.op;
	struct worker *worker = task->worker;
	uint64_t seed = 0;
	worker->hub.config.world->random(worker->hub.config.world, &seed, sizeof(seed));
	if (job->settings.state.backend == BACKEND_MEMORY || op->run != NULL)
		return (task->keyed = keyed_new(op->state_size, seed, error)) != NULL ? 0 : -1;
	uint32_t sharers = keyed_task_count(job, crew->node);
	const struct disk_config config = {
		op->state_size, job->settings.state.memory / sharers, sharers};
	worker->fronts[worker->front_count++] = task;
	return task_use_disk(task, crew->disks, config, seed, error);
}

static int add_job_task(
	struct crew *crew, const struct weir_stage *stage, uint32_t index,
	struct weir_error *error) {
	const struct plan *plan = crew->plan;
	const struct stage_plan *own = &plan->stages[stage->info.index];
	struct worker *worker = crew->workers[stage->places[index].worker];
	const struct task_shape shape = {
		stage,
		index,
		stage->info.input_count,
		own->slots[index],
		*own,
		plan->workers[plan_worker(plan, stage, index)].shared,
		plan->debloat_target};
	struct weir_task *task = add_task(crew, worker, &shape, error);
	if (task == NULL)
		return -1;
	crew->tasks[crew->task_count++] = task;
	for (const struct edge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
		if ((edge->to == stage && wire_gate(crew, task, edge, error) < 0) ||
		    (edge->from == stage && wire_lanes(crew, task, edge, error) < 0))
			return -1;
	if (stage_has_endpoints(stage)) {
		endpoint_adapt(task);
		worker->fronts[worker->front_count++] = task;
	}
	return stage->info.op->state_size > 0 ? add_state(crew, task, error) : 0;
}

static int link_all_pairs(struct crew *crew, struct weir_error *error) {
	const struct job *job = crew->plan->job;
	for (uint32_t own = 0; own < crew->worker_count; own++)
		crew->hubs[own]->config.extra_probes = MEASURING_PROBES;
	for (uint32_t own = 0; own < crew->worker_count; own++)
		for (uint32_t node = 0; node < job->node_count; node++)
			for (uint32_t peer = 0; peer < job->nodes[node].worker_count; peer++)
				if (link_to(crew, crew->workers[own],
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
		if ((peer == 0) != (crew->node == 0) && add_mail_task(crew, peer, error) < 0)
			return -1;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		for (uint32_t index = 0; index < stage->info.parallelism; index++)
			if (stage->places[index].node == crew->node &&
			    add_job_task(crew, stage, index, error) < 0)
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
