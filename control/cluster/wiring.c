#include "control/cluster/wiring.h"

#include "control/cluster/control_channel.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/state.h"
#include "drivers/endpoint/endpoint.h"

#include <stdlib.h>

struct link *wire_link(
	const struct execution *execution, struct worker *worker, struct task_place peer,
	struct weir_error *error) {
	const struct node *node = &execution->plan->job->nodes[peer.node];
	struct port_route route = {
		.ip = node->ip, .udp = node->udp + peer.worker, .node = peer.node};
	return transport_link(&worker->transport, &route, peer.worker, error);
}

// What a task needs to be set up, be it the job's or one that carries control channel.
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
	struct execution *execution, struct worker *worker, const struct task_shape *shape,
	struct weir_error *error) {
	const struct plan *plan = execution->plan;
	struct weir_task *task = &worker->tasks[worker->task_count++];
	task->worker = worker;
	task->env = worker->transport.config.env;
	task->op = shape->stage->info.op;
	task->info = (struct weir_task_info){
		shape->stage, &execution->run, shape->index, shape->channels.inputs};
	task->inputs = worker->inputs + shape->slot.first_input;
	task->reader.open_channels = shape->channels.inputs;
	task->writer.output = (struct send_pool){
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
	task->writer.partitioners =
		calloc(shape->channels.partitioners + 1, sizeof(struct partitioner));
	if (task->gates == NULL || task->writer.partitioners == NULL) {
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

int wire_control_task(struct execution *execution, uint32_t peer, struct weir_error *error) {
	struct worker *worker = execution->workers[0];
	assert(worker != NULL);
	uint32_t own_index = worker->task_count;
	uint32_t peer_index = peer == 0 ? execution->node - 1 : 0;
	const struct task_shape shape = {
		&execution->control_channel_stage,
		peer,
		1,
		{own_index, own_index},
		{.inputs = 1, .outputs = 1, .partitioners = 1},
		CONTROL_SHARED,
		0};
	struct weir_task *task = add_task(execution, worker, &shape, error);
	struct link *link = task != NULL
		? wire_link(execution, worker, (struct task_place){peer, 0}, error)
		: NULL;
	if (link == NULL)
		return -1;
	input_init(task->inputs, add_gate(task, 0, 1, CONTROL_EXCLUSIVE, 0), link, peer_index);
	struct send_pool *output = &task->writer.output;
	output->urgent = true;
	output->channels->output = output;
	send_stream_init(
		output->channels, link, peer_index, CONTROL_EXCLUSIVE, task->debloat.limits);
	task->writer.partitioners[task->writer.partitioner_count++] =
		(struct partitioner){.count = 1};
	worker->notifiable[worker->notifiable_count++] = task;
	return control_channel_adapt(task, &execution->messages, error);
}

static int wire_gate(
	struct execution *execution, struct weir_task *task, const struct edge *edge,
	struct weir_error *error) {
	const struct plan *plan = execution->plan;
	uint32_t index = task->info.index;
	struct gate *gate = add_gate(
		task, edge->first_input, edge_width(edge, edge->from), plan->exclusive,
		plan->workers[plan_worker(plan, edge->to, index)].floating);
	for (uint32_t place = 0; place < gate->channel_count; place++) {
		uint32_t peer = edge_peer(edge, index, place);
		struct link *link =
			wire_link(execution, task->worker, edge->from->places[peer], error);
		if (link == NULL)
			return -1;
		const struct task_slot *slot = &plan->stages[edge->from->info.index].slots[peer];
		input_init(
			&gate->channels[place], gate, link,
			slot->first_output + edge->first_output + edge_place(edge, index));
	}
	return 0;
}

static int wire_output(
	struct execution *execution, struct weir_task *task, const struct edge *edge,
	struct weir_error *error) {
	const struct plan *plan = execution->plan;
	struct writer *writer = &task->writer;
	uint32_t index = task->info.index;
	uint32_t width = edge_width(edge, edge->to);
	assert(width > 0);
	for (uint32_t place = 0; place < width; place++) {
		uint32_t peer = edge_peer(edge, index, place);
		struct link *link =
			wire_link(execution, task->worker, edge->to->places[peer], error);
		if (link == NULL)
			return -1;
		struct send_stream *channel = &writer->output.channels[edge->first_output + place];
		channel->output = &writer->output;
		channel->address = (struct channel_address){
			edge->to->info.index, peer, edge->first_input + edge_place(edge, index)};
		send_stream_init(
			channel, link,
			plan->stages[edge->to->info.index].slots[peer].first_input +
				channel->address.channel,
			plan->exclusive, task->debloat.limits);
		if (edge->exchange == WEIR_BROADCAST)
			writer->partitioners[writer->partitioner_count++] =
				(struct partitioner){edge->first_output + place, 1};
	}
	if (edge->exchange != WEIR_BROADCAST)
		writer->partitioners[writer->partitioner_count++] = (struct partitioner){
			edge->first_output, width,
			.hashed = edge->exchange == WEIR_HASH && width > 1, .next = index % width};
	if (!stage_combines(edge->to))
		return 0;
	struct partitioner *partitioner = &writer->partitioners[writer->partitioner_count - 1];
	partitioner->combiner = combiner_new(&writer->output, partitioner->first, width, edge->to);
	writer->combines = true;
	return partitioner->combiner != NULL ? 0 : error_no_memory(error);
}

static int
add_state(struct execution *execution, struct weir_task *task, struct weir_error *error) {
	const struct job *job = execution->plan->job;
	const struct weir_operator *op = task->info.stage->info.op;
	struct worker *worker = task->worker;
	uint64_t seed = 0;
	worker->transport.config.env->random(worker->transport.config.env, &seed, sizeof(seed));
	const uint32_t value_size = stage_value_size(task->info.stage);
	task->owners.on = stage_tags_state(task->info.stage);
	if (job->settings.state.backend == BACKEND_MEMORY || op->run != NULL)
		return (task->keyed = keyed_new(value_size, seed, error)) != NULL ? 0 : -1;
	uint32_t sharers = keyed_task_count(job, execution->node);
	const struct disk_config config = {
		value_size, job->settings.state.memory / sharers, sharers};
	worker->notifiable[worker->notifiable_count++] = task;
	return task_use_disk(task, execution->disks, config, seed, error);
}

int wire_job_task(
	struct execution *execution, const struct weir_stage *stage, uint32_t index,
	struct weir_error *error) {
	const struct plan *plan = execution->plan;
	const struct stage_plan *own = &plan->stages[stage->info.index];
	struct worker *worker = execution->workers[stage->places[index].worker];
	const struct task_shape shape = {
		stage,
		index,
		stage->info.input_count,
		own->slots[index],
		*own,
		plan->workers[plan_worker(plan, stage, index)].shared,
		plan->debloat_target};
	struct weir_task *task = add_task(execution, worker, &shape, error);
	if (task == NULL)
		return -1;
	execution->tasks[execution->task_count++] = task;
	for (const struct edge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
		if ((edge->to == stage && wire_gate(execution, task, edge, error) < 0) ||
		    (edge->from == stage && wire_output(execution, task, edge, error) < 0))
			return -1;
	if (stage_has_endpoints(stage)) {
		endpoint_adapt(task);
		worker->notifiable[worker->notifiable_count++] = task;
	}
	return stage->info.op->state_size > 0 ? add_state(execution, task, error) : 0;
}
