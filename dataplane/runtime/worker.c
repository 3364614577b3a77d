#include "dataplane/runtime/worker.h"

#include "dataplane/base/units.h"

#include <stdlib.h>

// Tasks run for this long at most between two visits to the port, plus one turn.
#define STEP_TIME (40 * MICROSECOND)

void worker_set_timer(struct weir_task *task, uint64_t deadline) {
	struct worker *worker = task->worker;
	task->deadline = deadline;
	worker->timer_deadline = min_u64(worker->timer_deadline, deadline);
	if (deadline != NEVER && !list_holds(&task->timer_node))
		list_append(&worker->timers, &task->timer_node);
}

static void run_timers(struct worker *worker, uint64_t now) {
	worker->timer_deadline = NEVER;
	LIST_EACH (node, &worker->timers) {
		struct weir_task *task = OWNER(node, struct weir_task, timer_node);
		if (task->deadline <= now)
			task_wake(task);
		if (task->deadline <= now || task->deadline == NEVER)
			list_remove(node);
		else
			worker->timer_deadline = min_u64(worker->timer_deadline, task->deadline);
	}
}

void worker_fail(struct weir_task *task) {
	struct weir_task *none = NULL;
	atomic_compare_exchange_strong(&task->worker->failed, &none, task);
	doorbell_ring(task->worker->transport.config.control);
}

static void halt(struct weir_task *task) {
	task->running = false;
	list_remove(&task->run_node);
}

static void obey(struct worker *worker) {
	struct worker_orders *orders = &worker->orders;
	// In the reverse of the order in which they are given, so that none is seen early.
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
		doorbell_ring(worker->transport.config.control);
	}
	for (uint32_t i = worker->control_task_count; i < worker->task_count; i++) {
		struct weir_task *task = &worker->tasks[i];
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
		struct weir_task *task = worker->notifiable[i];
		if (task->notified && atomic_exchange(&task->notified, false))
			task_wake(task);
	}
}

// Gives each task that is runnable now one turn, as far as time allows. False if the worker has
// been given up.
static bool run_tasks(struct worker *worker) {
	uint64_t end = worker->transport.now + STEP_TIME;
	const struct list *last = worker->runnable.previous;
	for (struct list *node = NULL; node != last && worker->transport.now < end;) {
		node = list_pop(&worker->runnable);
		struct weir_task *task = OWNER(node, struct weir_task, run_node);
		takeover_begin_turn(&worker->takeover, task - worker->tasks);
		int result = task_turn(task);
		if (!takeover_end_turn(&worker->takeover, &worker->transport))
			return false;
		if (result < 0) {
			task->in_turn = task->saving = false;
			halt(task);
			worker_fail(task);
		}
	}
	return true;
}

uint64_t worker_step(struct worker *worker) {
	struct transport *transport = &worker->transport;
	uint64_t now = transport->now = transport->config.env->now(transport->config.env);
	if (doorbell_answer(transport->config.doorbell))
		answer_doorbell(worker);
	if (transport_receive(transport, now) > 0)
		worker->active_at = now;
	if (now >= worker->timer_deadline)
		run_timers(worker, now);
	bool useful = worker->active_at == now || !list_empty(&worker->runnable);
	if (!list_empty(&worker->runnable)) {
		if (!run_tasks(worker))
			return NEVER;
		if (!list_empty(&transport->busy))
			worker->active_at = transport->now;
	}
	uint64_t due =
		min_u64(transport_transmit(transport, transport->now), worker->timer_deadline);
	if (useful)
		counter_add(
			&worker->useful_time,
			transport->config.env->now(transport->config.env) - now);
	return list_empty(&worker->runnable) ? due : transport->now;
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
	for (uint32_t i = 0; i < worker->input_count; i++)
		input_free(&worker->inputs[i]);
	for (uint32_t i = 0; i < worker->output_count; i++)
		send_stream_free(&worker->outputs[i]);
	for (uint32_t i = 0; i < worker->task_count; i++)
		task_free(&worker->tasks[i]);
	free(worker->inputs);
	free(worker->outputs);
	free(worker->cursors);
	free(worker->tasks);
	free(worker->notifiable);
	free(worker);
}
