#include "dataplane/base/error.h"
#include "dataplane/base/invariant.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/state.h"
#include "dataplane/runtime/worker.h"

#include <stdlib.h>

static void set_readable(struct task *task, uint32_t id) {
	task->barriers.readable = id;
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++)
		reader_review(&task->inputs[i]);
}

static void show_step(struct task *task, enum checkpoint_step step) {
	counter_set(&task->counters.checkpoint, (uint64_t)task->barriers.id << 8 | step);
}

static void post(struct task *task) {
	struct barriers *barriers = &task->barriers;
	show_step(task, CHECKPOINT_POSTED);
	if (barriers->snapshot != NULL) {
		mpsc_push(&task->worker->snapshots, &barriers->snapshot->queue_node);
		worker_ring_control(task->worker);
	}
	barriers->snapshot = NULL;
	barriers->phase = BARRIER_SETTLED;
}

static void decline(struct task *task, enum decline reason) {
	struct barriers *barriers = &task->barriers;
	if (barriers->phase == BARRIER_SETTLED)
		return;
	if (barriers->snapshot != NULL) {
		snapshot_clear(barriers->snapshot);
		barriers->snapshot->decline = reason;
	}
	post(task);
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++)
		task->inputs[i].capturing = false;
	send_pool_announce(&task->writer.pool, barriers->id, BARRIER_CANCEL);
	set_readable(task, barriers->id);
}

static void begin(struct task *task, uint32_t id, enum barrier_kind kind) {
	uint64_t now = task->worker->now;
	task->barriers = (struct barriers){
		.id = id,
		.phase = BARRIER_ALIGNING,
		.kind = kind,
		.unreached = task->handle.info.channel_count,
		.switch_at = now + task->worker->config.aligned_timeout,
		.snapshot = calloc(1, sizeof(struct snapshot)),
	};
	if (task->barriers.snapshot == NULL) {
		decline(task, DECLINE_NO_MEMORY);
		return;
	}
	*task->barriers.snapshot =
		(struct snapshot){.task = task, .checkpoint = id, .timing.first_seen = now};
	show_step(task, CHECKPOINT_ALIGNING);
	set_readable(task, kind == BARRIER_AT_LEAST_ONCE ? id : id - 1);
}

void barrier_announce(struct task *task, uint32_t id, enum barrier_kind kind) {
	struct barriers *barriers = &task->barriers;
	if (id > barriers->id) {
		decline(task, DECLINE_SUBSUMED);
		begin(task, id, kind);
	}
	if (id < barriers->id || barriers->phase == BARRIER_SETTLED)
		return;
	if (kind == BARRIER_CANCEL)
		decline(task, DECLINE_CANCELLED);
	else if (kind == BARRIER_UNALIGNED && barriers->kind == BARRIER_AUTO)
		barriers->kind = BARRIER_UNALIGNED;
	task_wake(task);
}

static bool has_reached(const struct input_channel *channel, uint32_t id) {
	if (channel->replay.size > 0 || assembly_complete(&channel->assembly))
		return false;
	const struct frame *head = receive_stream_head(&channel->stream);
	return (head != NULL && head->data->event >= id) ||
		receive_stream_has_all_before(&channel->stream, id, channel->stream.consumed);
}

static void end_capture(struct input_channel *channel) {
	struct task *task = channel->gate->task;
	INVARIANT(task->barriers.capturing > 0);
	channel->capturing = false;
	task->barriers.snapshot->timing.last_channel = channel->number;
	if (--task->barriers.capturing == 0)
		task_wake(task);
}

void barrier_check_channel(struct input_channel *channel) {
	struct task *task = channel->gate->task;
	struct barriers *barriers = &task->barriers;
	if (channel->capturing &&
	    receive_stream_has_all_before(&channel->stream, barriers->id, channel->stream.received))
		end_capture(channel);
	if (barriers->phase != BARRIER_ALIGNING || channel->reached == barriers->id ||
	    !has_reached(channel, barriers->id))
		return;
	INVARIANT(barriers->unreached > 0);
	channel->reached = barriers->id;
	barriers->snapshot->timing.last_channel = channel->number;
	if (--barriers->unreached == 0)
		task_wake(task);
}

static struct channel_address address_of(const struct input_channel *channel) {
	const struct weir_task_info *info = &channel->gate->task->handle.info;
	return (struct channel_address){info->stage->info.index, info->index, channel->number};
}

static void save_input(struct input_channel *channel, struct payload payload, uint32_t skipped) {
	bytes_take(&payload.bytes, skipped);
	payload_save(
		&channel->gate->task->barriers.snapshot->sections[SECTION_INPUTS],
		address_of(channel), payload);
}

void barrier_capture(struct input_channel *channel, const struct frame *frame) {
	if (frame->data->event >= channel->gate->task->barriers.id)
		end_capture(channel);
	else
		save_input(channel, payload_of(frame), 0);
}

// Saves the channel's unread input from before the barrier, and starts capturing if more is to
// come. On an aligned channel there is at most the start of a long record, whose remaining
// fragments the barrier has overtaken at the sender.
static void start_capture(struct input_channel *channel) {
	struct barriers *barriers = &channel->gate->task->barriers;
	if (channel->assembly.size != 0 && barriers->kind != BARRIER_AT_LEAST_ONCE)
		save_input(channel, assembly_payload(&channel->assembly), 0);
	if (channel->reached == barriers->id)
		return;
	uint32_t skipped = channel->offset;
	struct weir_bytes replay = channel->replay;
	struct channel_address address;
	for (struct payload payload; payload_load(&replay, &address, &payload); skipped = 0)
		save_input(channel, payload, skipped);
	LIST_EACH (node, &channel->stream.queue) {
		if (frame_at(node)->data->event >= barriers->id)
			return;
		save_input(channel, payload_of(frame_at(node)), skipped);
		skipped = 0;
	}
	channel->capturing = !receive_stream_has_all_before(
		&channel->stream, barriers->id, channel->stream.received);
	barriers->capturing += channel->capturing;
}

static uint64_t bytes_behind_barrier(const struct task *task) {
	uint64_t bytes = 0;
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++)
		LIST_EACH (node, &task->inputs[i].stream.queue)
			if (frame_at(node)->data->event > task->barriers.readable)
				bytes += frame_at(node)->size;
	return bytes;
}

void barrier_operator_done(struct task *task, uint32_t id, struct buffer *entries) {
	struct barriers *barriers = &task->barriers;
	if (id == barriers->id && barriers->phase == BARRIER_FINISHING) {
		barriers->snapshot->sections[SECTION_ENTRIES] = *entries;
		barriers->awaits_operator = false;
		struct snapshot_timing *timing = &barriers->snapshot->timing;
		if (task->saves_later)
			timing->operator_time = task->worker->now - timing->taken_at;
		show_step(task, CHECKPOINT_DRAINING);
		*entries = (struct buffer){0};
	}
	buffer_free(entries);
}

static int save_state(struct task *task, struct snapshot *snapshot) {
	struct task_totals totals = task_totals(task);
	buffer_append(&snapshot->sections[SECTION_TOTALS], &totals, sizeof(totals));
	buffer_append(
		&snapshot->sections[SECTION_DESCRIPTION], task->writer.description.data,
		task->writer.description.size);
	reader_save_descriptions(task, &snapshot->sections[SECTION_DESCRIPTIONS]);
	if (task_snapshot_state(task, snapshot) < 0)
		return -1;
	task->barriers.awaits_operator = true;
	task->handle.saving = true;
	if (task->handle.op->snapshot != NULL &&
	    (task->handle.op->snapshot(&task->handle, snapshot->checkpoint) < 0 ||
	     task->handle.error.fault != 0))
		return -1;
	task->handle.saving = false;
	if (!task->saves_later)
		barrier_operator_done(task, snapshot->checkpoint, &task->handle.saved);
	return 0;
}

void barrier_frame_overtaken(struct send_stream *stream, const struct frame *frame) {
	struct task *task = OWNER(stream->pool, struct task, writer.pool);
	payload_save(
		&task->barriers.snapshot->sections[SECTION_OUTPUTS],
		task->writer.addresses[stream - stream->pool->streams], payload_of(frame));
}

static void overtake(struct task *task) {
	task->barriers.snapshot->timing.unaligned = true;
	send_pool_overtake(&task->writer.pool, BARRIER_UNALIGNED);
}

static int take_snapshot(struct task *task) {
	struct barriers *barriers = &task->barriers;
	struct snapshot *snapshot = barriers->snapshot;
	uint64_t start = worker_read_clock(task->worker);
	snapshot->timing.alignment = start - snapshot->timing.first_seen;
	snapshot->timing.buffered_bytes = bytes_behind_barrier(task);
	INVARIANT(barriers->kind == BARRIER_UNALIGNED || barriers->unreached == 0);
	barriers->phase = BARRIER_FINISHING;
	show_step(task, CHECKPOINT_SAVING);
	if (save_state(task, snapshot) < 0)
		return -1;
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++)
		start_capture(&task->inputs[i]);
	send_pool_event(&task->writer.pool, barriers->id, barriers->kind);
	if (barriers->kind == BARRIER_UNALIGNED) {
		overtake(task);
		writer_save_overflow(&task->writer, &snapshot->sections[SECTION_OUTPUTS]);
	}
	set_readable(task, barriers->id);
	snapshot->timing.taken_at = worker_read_clock(task->worker);
	snapshot->timing.sync = snapshot->timing.taken_at - start;
	return 0;
}

static void finish(struct task *task) {
	struct barriers *barriers = &task->barriers;
	const struct send_pool *pool = &task->writer.pool;
	if (barriers->kind == BARRIER_UNALIGNED && pool->before_event > 0)
		overtake(task);
	// While frames from before the barrier wait for credit, the barrier may still have to
	// overtake them. They would then belong in this snapshot, so the snapshot is not complete
	// yet.
	if (barriers->kind == BARRIER_AUTO && pool->before_event > 0)
		return;
	if (barriers->capturing > 0 || barriers->awaits_operator)
		return;
	for (int section = 0; section < SECTION_COUNT; section++) {
		if (barriers->snapshot->sections[section].failed) {
			decline(task, DECLINE_NO_MEMORY);
			return;
		}
	}
	post(task);
}

int barrier_advance(struct task *task) {
	struct barriers *barriers = &task->barriers;
	if (barriers->phase == BARRIER_SETTLED)
		return 0;
	bool aligned = barriers->phase == BARRIER_ALIGNING && barriers->unreached == 0 &&
		writer_settle(&task->writer);
	if (barriers->kind == BARRIER_AUTO && task->worker->now >= barriers->switch_at && !aligned)
		barriers->kind = BARRIER_UNALIGNED;
	if (barriers->phase == BARRIER_ALIGNING &&
	    (aligned || barriers->kind == BARRIER_UNALIGNED)) {
		if (!task_can_snapshot_state(task))
			decline(task, DECLINE_BUSY);
		else if (take_snapshot(task) < 0)
			return -1;
	}
	if (barriers->phase == BARRIER_FINISHING)
		finish(task);
	return 0;
}

uint64_t barrier_deadline(const struct barriers *barriers) {
	bool timed = barriers->phase != BARRIER_SETTLED && barriers->kind == BARRIER_AUTO;
	return timed ? barriers->switch_at : NEVER;
}

void barrier_audit(const struct task *task) {
	const struct barriers *barriers = &task->barriers;
	uint32_t unreached = 0;
	uint32_t capturing = 0;
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++) {
		unreached += task->inputs[i].reached != barriers->id;
		capturing += task->inputs[i].capturing;
	}
	INVARIANT((barriers->phase == BARRIER_SETTLED) == (barriers->snapshot == NULL));
	INVARIANT(barriers->phase != BARRIER_ALIGNING || unreached == barriers->unreached);
	INVARIANT(capturing == (barriers->phase == BARRIER_FINISHING ? barriers->capturing : 0));
	INVARIANT(barriers->readable == barriers->id || barriers->phase == BARRIER_ALIGNING);
}
