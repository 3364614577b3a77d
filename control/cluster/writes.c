// Takes the tasks' snapshots to storage, off the workers, and acknowledges them.
#include "control/base/json.h"
#include "control/checkpoint/part.h"
#include "control/cluster/internal.h"
#include "control/cluster/restore_keyed.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

struct write_work_item {
	struct work_item work_item;
	struct snapshot *snapshot;
	uint64_t started_at;
	json_t *part;
	struct state_writer state;
};

static struct task_chains *chains_of(const struct attempt *attempt, const struct task *task) {
	const struct weir_task_info *info = &task->handle.info;
	struct task *const *place =
		execution_find(attempt->execution, info->stage->info.index, info->index);
	return &attempt->chains[place - attempt->execution->tasks];
}

static struct task_ref task_of(const struct snapshot *snapshot) {
	return (struct task_ref){
		snapshot->task->handle.info.stage, snapshot->task->handle.info.index};
}

static void
decline(struct controller *controller, const struct snapshot *snapshot, const char *cause) {
	controller_send(
		controller, 0,
		&(struct message){
			REPORT_DECLINE, snapshot->checkpoint, .stats.task = task_of(snapshot),
			.cause = cause});
}

// Takes `saved`.
static void send_ack(
	struct controller *controller, const struct snapshot *snapshot, json_t *saved,
	struct task_stats stats) {
	stats.task = task_of(snapshot);
	controller_send(
		controller, 0,
		&(struct message){
			REPORT_ACK, snapshot->checkpoint, .stats = stats, .saved = saved});
	json_decref(saved);
}

static int write_work(struct work_item *work_item, struct weir_error *error) {
	struct write_work_item *write = (struct write_work_item *)work_item;
	struct snapshot *snapshot = write->snapshot;
	const struct state_writer *state = &write->state;
	struct blob_writer writer =
		blob_writer(state->storage, state->name, "%u-%u.part", state->stage, state->task);
	int result = (write->part = part_write(&writer, snapshot, error)) != NULL ? 0 : -1;
	if (result == 0 && snapshot->state != NULL)
		result = state_write(&write->state, snapshot->state, error);
	snapshot_release_state(snapshot);
	return result;
}

static struct task_ref last_sender(const struct snapshot *snapshot) {
	const struct task *task = snapshot->task;
	if (task->gate_count == 0)
		return (struct task_ref){0};
	const struct input_channel *channel = &task->inputs[snapshot->timing.last_channel];
	const struct weir_input *input =
		&task->handle.info.stage->info.inputs[channel->gate - task->gates];
	uint32_t sender = input->exchange == WEIR_FORWARD ? task->handle.info.index
							  : channel - channel->gate->channels;
	return (struct task_ref){input->stage, sender};
}

static struct task_stats
measure(const struct controller *controller, const struct write_work_item *write) {
	const struct snapshot *snapshot = write->snapshot;
	const struct snapshot_timing *timing = &snapshot->timing;
	const uint64_t part_size = integer_at(write->part, "size");
	const uint64_t in_flight =
		snapshot->sections[SECTION_INPUTS].size + snapshot->sections[SECTION_OUTPUTS].size;
	const struct snapshot_stats stats = {
		.start_delay = timing->first_seen -
			min_u64(controller->attempt.triggered_at, timing->first_seen),
		.alignment = timing->alignment,
		.sync = timing->sync,
		.async = controller->now - min_u64(controller->now, timing->taken_at),
		.operator_time = timing->operator_time,
		.storage_time = controller->now - write->started_at,
		.buffered_bytes = timing->buffered_bytes,
		.state_bytes = part_size - in_flight + write->state.size,
		.written_bytes = part_size + write->state.written_size,
		.in_flight_bytes = in_flight,
		.unaligned = timing->unaligned};
	return (struct task_stats){.last_sender = last_sender(snapshot), .snapshot = stats};
}

static void acknowledge(struct controller *controller, struct write_work_item *write) {
	const struct snapshot *snapshot = write->snapshot;
	json_t *saved = json_pack(
		"{sOsb}", "part", write->part, "overtook",
		snapshot->sections[SECTION_OUTPUTS].size > 0);
	if (write->state.field != NULL) {
		struct task_chains *chains = chains_of(&controller->attempt, snapshot->task);
		json_decref(chains->offered.blobs);
		chains->offered = write->state.chain;
		json_incref(chains->offered.blobs);
		if (json_object_set(saved, write->state.field, chains->offered.blobs) < 0 ||
		    restore_note_owners(saved, snapshot) < 0)
			json_replace(&saved, NULL);
	}
	send_ack(controller, snapshot, saved, measure(controller, write));
}

static bool is_current(const struct controller *controller, const struct snapshot *snapshot) {
	return controller->phase == CONTROLLER_RUNNING &&
		snapshot->checkpoint == controller->attempt.triggered &&
		snapshot->checkpoint != controller->attempt.aborted;
}

static void write_done(struct work_item *work_item) {
	struct write_work_item *write = (struct write_work_item *)work_item;
	struct controller *controller = work_item->controller;
	controller->attempt.writes--;
	if (is_current(controller, write->snapshot) && work_item->result < 0)
		decline(controller, write->snapshot, work_item->error.text);
	else if (is_current(controller, write->snapshot))
		acknowledge(controller, write);
	json_decref(write->part);
	json_decref(write->state.earlier.blobs);
	json_decref(write->state.chain.blobs);
	snapshot_free(write->snapshot);
}

static void start_write(struct controller *controller, struct snapshot *snapshot) {
	const struct weir_task_info *info = &snapshot->task->handle.info;
	struct write_work_item write = {
		{.work = write_work, write_done}, snapshot, controller->now};
	write.state = (struct state_writer){
		.storage = controller->platform->storage,
		{info->run->id, info->run->epoch, snapshot->checkpoint},
		info->stage->info.index,
		info->index};
	if (controller_job(controller)->settings.checkpoint.incremental &&
	    !controller->attempt.writes_all)
		write.state.earlier = chains_of(&controller->attempt, snapshot->task)->complete;
	json_incref(write.state.earlier.blobs);
	controller->attempt.writes++;
	controller_submit(controller, &write.work_item, sizeof(write));
}

static void take_snapshot(struct controller *controller, struct snapshot *snapshot) {
	static const char *const reasons[] = {
		[DECLINE_SUBSUMED] = "a newer barrier overtook it",
		[DECLINE_BUSY] = "storage is slow: its previous snapshot is still being written",
		[DECLINE_NO_MEMORY] = "out of memory",
	};
	// Whoever cancelled a snapshot has already reported the cause.
	if (is_current(controller, snapshot) && snapshot->decline != DECLINE_CANCELLED) {
		if (snapshot->decline != DECLINE_NONE) {
			decline(controller, snapshot, reasons[snapshot->decline]);
		} else if (controller->platform->storage == NULL) {
			send_ack(controller, snapshot, json_object(), (struct task_stats){0});
		} else {
			start_write(controller, snapshot);
			return;
		}
	}
	snapshot_free(snapshot);
}

// A barrier from another node may arrive before this node's ORDER_TRIGGER. The snapshot then waits
// for that order. By then this node has had any earlier ORDER_COMMIT, and so knows which checkpoint
// an incremental snapshot can build on.
static void sort_snapshot(struct controller *controller, struct mpsc_node *queue_node) {
	struct snapshot *snapshot = OWNER(queue_node, struct snapshot, queue_node);
	if (snapshot->checkpoint <= controller->attempt.triggered) {
		take_snapshot(controller, snapshot);
	} else {
		queue_node->next = controller->attempt.early;
		controller->attempt.early = queue_node;
	}
}

void writes_poll(struct controller *controller) {
	struct attempt *attempt = &controller->attempt;
	struct mpsc_queue early = {.sorted = attempt->early};
	struct mpsc_node *queue_node = NULL;
	attempt->early = NULL;
	while ((queue_node = mpsc_pop(&early)) != NULL)
		sort_snapshot(controller, queue_node);
	for (uint32_t i = 0; i < attempt->execution->worker_count; i++)
		while ((queue_node = mpsc_pop(&attempt->execution->workers[i]->snapshots)) != NULL)
			sort_snapshot(controller, queue_node);
}

void writes_resume(struct controller *controller, const struct manifest *manifest) {
	const struct execution *execution = controller->attempt.execution;
	for (uint32_t i = 0; i < execution->task_count; i++) {
		json_t *files = restore_own_files(manifest, execution->tasks[i]);
		if (files != NULL)
			controller->attempt.chains[i].complete = (struct chain){json_incref(files)};
	}
}

void writes_confirm(struct controller *controller, uint32_t checkpoint) {
	for (uint32_t i = 0; i < controller->attempt.execution->task_count; i++) {
		struct task_chains *chains = &controller->attempt.chains[i];
		if (chains->offered.checkpoint != checkpoint)
			continue;
		json_decref(chains->complete.blobs);
		*chains = (struct task_chains){.complete = chains->offered};
	}
}

void writes_free(struct attempt *attempt) {
	struct mpsc_queue early = {.sorted = attempt->early};
	for (struct mpsc_node *queue_node; (queue_node = mpsc_pop(&early)) != NULL;)
		snapshot_free(OWNER(queue_node, struct snapshot, queue_node));
	for (uint32_t i = 0; attempt->chains != NULL && i < attempt->execution->task_count; i++) {
		json_decref(attempt->chains[i].complete.blobs);
		json_decref(attempt->chains[i].offered.blobs);
	}
	free(attempt->chains);
}
