#include "dataplane/runtime/worker.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

// Tasks run for this long at most between two visits to the port, plus one turn.
#define STEP_TIME (40 * MICROSECOND)
#define AUDIT_STEPS 256

static struct worker *worker_of(struct transport *transport) {
	return OWNER(transport, struct worker, transport);
}

// The order of a worker's tasks. As an int16_t, CONTROL_STAGE comes before all other stages.
static int compare_address(const void *wanted, const void *element) {
	const struct channel_address *address = wanted;
	const struct task *task = element;
	const bool is_control = task < task->worker->tasks + task->worker->control_task_count;
	const int stages = (int16_t)address->stage -
		(int16_t)(is_control ? CONTROL_STAGE : task->handle.info.stage->info.index);
	return stages != 0 ? stages : (int)address->task - (int)task->handle.info.index;
}

// A channel's stream is named by the channel's address.
static struct receive_stream *stream_opened(struct link *link, struct weir_bytes name) {
	const struct worker *worker = worker_of(link->transport);
	const struct channel_address *address = name.data;
	const struct task *task = name.size == sizeof(*address)
		? bsearch(address, worker->tasks, worker->task_count, sizeof(*task),
	                  compare_address)
		: NULL;
	if (task == NULL || address->channel >= task->handle.info.channel_count)
		return NULL;
	struct receive_stream *stream = &task->inputs[address->channel].stream;
	return stream->link == link && !stream->opened ? stream : NULL;
}

static void send_progress(struct send_pool *pool) {
	task_wake(OWNER(pool, struct task, writer.pool));
}

static void link_changed(struct transport *transport) {
	worker_ring_control(worker_of(transport));
}

static void wake(struct transport *transport) {
	doorbell_ring(worker_of(transport)->config.doorbell);
}

static void draw_random(struct transport *transport, void *bytes, size_t size) {
	struct env *env = worker_of(transport)->config.env;
	env->random(env, bytes, size);
}

static const struct transport_callbacks callbacks = {
	.stream_opened = stream_opened,
	.frame_received = reader_frame_received,
	.status_received = reader_status_received,
	.send_progress = send_progress,
	.frame_overtaken = barrier_frame_overtaken,
	.link_changed = link_changed,
	.wake = wake,
	.random = draw_random,
};

struct worker *worker_new(
	const struct worker_config *config, struct transport_config transport,
	struct weir_error *error) {
	struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof(*worker));
	if (worker == NULL) {
		error_no_memory(error);
		return NULL;
	}
	*worker = (struct worker){
		.config = *config,
		.tasks = calloc(config->task_count + 1, sizeof(struct task)),
		.notifiable = calloc(config->task_count + 1, sizeof(struct task *)),
	};
	list_init(&worker->runnable);
	list_init(&worker->timers);
	transport.callbacks = &callbacks;
	transport.event_kinds = BARRIER_KINDS;
	transport.streams_max = UINT32_MAX; // only the tasks' own channels can be opened
	transport.streams_stay = true;
	if (worker->tasks == NULL || worker->notifiable == NULL)
		error_no_memory(error);
	else if (transport_init(&worker->transport, &transport, error) == 0)
		return worker;
	worker_free(worker);
	return NULL;
}

void worker_set_timer(struct task *task, uint64_t deadline) {
	struct worker *worker = task->worker;
	task->deadline = deadline;
	worker->timer_deadline = min_u64(worker->timer_deadline, deadline);
	if (deadline != NEVER && !list_holds(&task->timer_node))
		list_append(&worker->timers, &task->timer_node);
}

static void run_timers(struct worker *worker, uint64_t now) {
	worker->timer_deadline = NEVER;
	LIST_EACH (node, &worker->timers) {
		struct task *task = OWNER(node, struct task, timer_node);
		if (task->deadline <= now)
			task_wake(task);
		if (task->deadline <= now || task->deadline == NEVER)
			list_remove(node);
		else
			worker->timer_deadline = min_u64(worker->timer_deadline, task->deadline);
	}
}

void worker_fail(struct task *task) {
	struct task *none = NULL;
	atomic_compare_exchange_strong(&task->worker->failed, &none, task);
	worker_ring_control(task->worker);
}

static void halt(struct task *task) {
	task->running = false;
	list_remove(&task->run_node);
}

static void obey(struct worker *worker) {
	struct worker_orders *orders = &worker->orders;
	// Read in the reverse of the order in which the control thread writes them, so that no
	// order is seen without those that came before it.
	const struct wire_close *close_frame = orders->close_frame;
	uint32_t committed = orders->committed;
	uint32_t aborted = orders->aborted;
	uint64_t trigger = orders->trigger;
	bool start = orders->start;
	if (worker->transport.close_frame != NULL ||
	    (close_frame == NULL && start == worker->seen.start &&
	     trigger == worker->seen.trigger && aborted == worker->seen.aborted &&
	     committed == worker->seen.committed))
		return;
	if (close_frame != NULL) {
		transport_close(&worker->transport, close_frame);
		worker->halted = true;
		doorbell_ring(worker->config.control);
	}
	for (uint32_t i = worker->control_task_count; i < worker->task_count; i++) {
		struct task *task = &worker->tasks[i];
		if (close_frame != NULL) {
			halt(task);
			continue;
		}
		if (start != worker->seen.start)
			task_start(task);
		if (aborted != worker->seen.aborted)
			barrier_announce(task, aborted, BARRIER_CANCEL);
		if (trigger != worker->seen.trigger && task->gate_count == 0)
			barrier_announce(task, trigger >> 8, (uint8_t)trigger);
		if (committed != worker->seen.committed ||
		    (trigger != worker->seen.trigger && task->saves_later))
			task_wake(task);
	}
	worker->seen.start = start;
	worker->seen.trigger = trigger;
	worker->seen.aborted = aborted;
	worker->seen.committed = committed;
}

static void answer_doorbell(struct worker *worker) {
	obey(worker);
	for (uint32_t i = 0; i < worker->notifiable_count; i++) {
		struct task *task = worker->notifiable[i];
		if (task->notified && atomic_exchange(&task->notified, false))
			task_wake(task);
	}
}

// Gives each task that is runnable now one turn, as far as time allows. False if the watchdog has
// abandoned the worker.
static bool run_tasks(struct worker *worker) {
	uint64_t end = worker->now + STEP_TIME;
	const struct list *last = worker->runnable.previous;
	for (struct list *node = NULL; node != last && worker->now < end;) {
		node = list_pop(&worker->runnable);
		struct task *task = OWNER(node, struct task, run_node);
		takeover_begin_turn(&worker->takeover, task - worker->tasks);
		int result = task_turn(task);
		if (takeover_end_turn(&worker->takeover)) {
			if (!takeover_reclaim(&worker->takeover))
				return false;
			transport_resume(&worker->transport, worker_read_clock(worker));
		}
		if (result < 0) {
			task->in_turn = task->handle.saving = false;
			halt(task);
			worker_fail(task);
		}
	}
	return true;
}

// The more streams there are, the longer an audit takes, and so the rarer it is.
static void audit(struct worker *worker) {
	if (worker->steps_to_audit-- > 0)
		return;
	worker->steps_to_audit = AUDIT_STEPS;
	for (uint32_t i = 0; worker->failed == NULL && i < worker->task_count; i++) {
		const struct task *task = &worker->tasks[i];
		worker->steps_to_audit +=
			task->handle.info.channel_count + task->writer.pool.stream_count;
		task_audit(task);
	}
}

uint64_t worker_step(struct worker *worker) {
	struct transport *transport = &worker->transport;
	const uint64_t start = worker_read_clock(worker);
	if (doorbell_answer(worker->config.doorbell))
		answer_doorbell(worker);
	if (transport_receive(transport, start) > 0)
		worker->active_at = start;
	if (start >= worker->timer_deadline)
		run_timers(worker, start);
	bool useful = worker->active_at == start || !list_empty(&worker->runnable);
	if (!list_empty(&worker->runnable)) {
		if (!run_tasks(worker))
			return NEVER;
		if (transport_is_busy(transport))
			worker->active_at = worker->now;
	}
	uint64_t due = min_u64(transport_transmit(transport, worker->now), worker->timer_deadline);
	if (useful)
		counter_add(
			&worker->useful_time, worker->config.env->now(worker->config.env) - start);
	if (worker->config.audits)
		audit(worker);
	return list_empty(&worker->runnable) ? due : worker->now;
}

void worker_close_tasks(struct worker *worker) {
	for (uint32_t i = 0; i < worker->task_count; i++)
		task_close(&worker->tasks[i]);
}

void worker_free(struct worker *worker) {
	if (worker == NULL)
		return;
	for (struct mpsc_node *queue_node; (queue_node = mpsc_pop(&worker->snapshots)) != NULL;)
		snapshot_free(OWNER(queue_node, struct snapshot, queue_node));
	transport_free(&worker->transport);
	for (uint32_t i = 0; i < worker->task_count; i++)
		task_free(&worker->tasks[i]);
	free(worker->tasks);
	free(worker->notifiable);
	free(worker);
}
