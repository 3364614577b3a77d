#include "dataplane/worker/worker.h"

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
	bell_ring(task->worker->hub.config.control);
}

static void halt(struct weir_task *task) {
	task->running = false;
	list_remove(&task->run_node);
}

static void obey(struct worker *worker) {
	struct worker_orders *orders = &worker->orders;
	// In the reverse of the order in which they are given, so that none is seen early.
	const struct wire_close *farewell = orders->farewell;
	uint32_t committed = orders->committed;
	uint32_t aborted = orders->aborted;
	uint64_t trigger = orders->trigger;
	bool start = orders->start;
	if (worker->hub.farewell != NULL ||
	    (farewell == NULL && start == worker->seen.start && trigger == worker->seen.trigger &&
	     aborted == worker->seen.aborted && committed == worker->seen.committed))
		return;
	if (farewell != NULL) {
		hub_close(&worker->hub, farewell);
		worker->halted = true;
		bell_ring(worker->hub.config.control);
	}
	for (uint32_t i = worker->mail_count; i < worker->task_count; i++) {
		struct weir_task *task = &worker->tasks[i];
		if (farewell != NULL) {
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

static void answer_bell(struct worker *worker) {
	obey(worker);
	for (uint32_t i = 0; i < worker->front_count; i++) {
		struct weir_task *task = worker->fronts[i];
		if (task->poked && atomic_exchange(&task->poked, false))
			task_wake(task);
	}
}

// Gives each task that is runnable now one turn, as far as time allows. False if the worker has
// been given up.
static bool run_tasks(struct worker *worker) {
	uint64_t end = worker->hub.now + STEP_TIME;
	const struct list *last = worker->runnable.previous;
	for (struct list *node = NULL; node != last && worker->hub.now < end;) {
		node = list_pop(&worker->runnable);
		struct weir_task *task = OWNER(node, struct weir_task, run_node);
		loan_begin_turn(&worker->loan, task - worker->tasks);
		int result = task_turn(task);
		if (!loan_end_turn(&worker->loan, &worker->hub))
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
	struct hub *hub = &worker->hub;
	uint64_t now = hub->now = hub->config.world->now(hub->config.world);
	if (bell_answer(hub->config.bell))
		answer_bell(worker);
	if (hub_receive(hub, now) > 0)
		worker->active_at = now;
	if (now >= worker->timer_deadline)
		run_timers(worker, now);
	bool useful = worker->active_at == now || !list_empty(&worker->runnable);
	if (!list_empty(&worker->runnable)) {
		if (!run_tasks(worker))
			return NEVER;
		if (!list_empty(&hub->busy))
			worker->active_at = hub->now;
	}
	uint64_t due = min_u64(hub_transmit(hub, hub->now), worker->timer_deadline);
	if (useful)
		counter_add(&worker->useful_time, hub->config.world->now(hub->config.world) - now);
	return list_empty(&worker->runnable) ? due : hub->now;
}

void worker_close_tasks(struct worker *worker) {
	for (uint32_t i = 0; i < worker->task_count; i++)
		task_close(&worker->tasks[i]);
}

void worker_free(struct worker *worker) {
	if (worker == NULL)
		return;
	for (struct letter *letter; (letter = mailbox_take(&worker->snapshots)) != NULL;)
		snapshot_free(OWNER(letter, struct snapshot, letter));
	hub_free(&worker->hub);
	for (uint32_t i = 0; i < worker->input_count; i++)
		input_free(&worker->inputs[i]);
	for (uint32_t i = 0; i < worker->output_count; i++)
		output_channel_free(&worker->outputs[i]);
	for (uint32_t i = 0; i < worker->task_count; i++)
		task_free(&worker->tasks[i]);
	free(worker->inputs);
	free(worker->outputs);
	free(worker->cursors);
	free(worker->tasks);
	free(worker->fronts);
	free(worker);
}
