// A worker runs one transport and some tasks, a step at a time, on one thread. It shares nothing
// with other threads but rings, lock-free queues and counters that have one writer.
#pragma once

#include "dataplane/base/doorbell.h"
#include "dataplane/runtime/port_takeover.h"
#include "dataplane/runtime/task.h"
#include "dataplane/transport/transport.h"

struct worker_config {
	struct env *env;
	struct doorbell *doorbell; // the worker's own
	struct doorbell *control;  // the control thread's
	uint32_t task_count;
	uint64_t aligned_timeout;
	uint64_t block_timeout;
	bool audits; // it also checks the invariants that take time, every few hundred steps
};

// What the control thread wants. Each field only moves forward, so nothing can queue up or be lost.
// Ring the worker's doorbell after a change.
struct worker_orders {
	atomic_bool start;        // the job's tasks have been opened
	_Atomic uint64_t trigger; // a checkpoint's id, shifted left by 8, and its barrier_kind
	_Atomic uint32_t aborted;
	_Atomic uint32_t committed;
	const struct wire_close *_Atomic close_frame; // also halts the job's tasks
};

struct worker {
	struct transport transport;
	struct worker_config config;
	uint64_t now;
	struct task *tasks; // the control tasks come first
	uint32_t task_count;
	uint32_t control_task_count;
	uint32_t steps_to_audit;

	struct port_takeover takeover;
	struct list runnable;
	struct list timers;
	uint64_t timer_deadline;
	uint64_t active_at; // when it last did more than keep its links alive
	uint64_t sample_key_at;
	counter useful_time; // in steps that took in frames or ran tasks
	struct {
		bool start;
		uint64_t trigger;
		uint32_t aborted;
		uint32_t committed;
	} seen;                   // of the orders
	struct task **notifiable; // the tasks that other threads notify
	uint32_t notifiable_count;

	_Alignas(64) struct worker_orders orders;
	atomic_bool halted; // by the close frame: no operator will be called again
	struct mpsc_queue snapshots;
	struct task *_Atomic failed; // the first; its error says why
};

// The worker supplies the transport's callbacks and its kinds of events.
struct worker *worker_new(
	const struct worker_config *config, struct transport_config transport,
	struct weir_error *error);

static inline uint64_t worker_read_clock(struct worker *worker) {
	return worker->transport.now = worker->now = worker->config.env->now(worker->config.env);
}

// Tells the control thread to look at this worker.
static inline void worker_ring_control(const struct worker *worker) {
	doorbell_ring(worker->config.control);
}

// Receives, runs tasks for a bounded time and transmits. Returns when to call it again, unless its
// doorbell rings or a frame arrives first. Never call it again once takeover_is_final.
uint64_t worker_step(struct worker *worker);
void worker_set_timer(struct task *task, uint64_t deadline);
// From any thread, with the task's error filled in.
void worker_fail(struct task *task);

// After the worker has stopped. Close all the node's tasks before freeing any worker, since local
// channels hold each other's frames.
void worker_close_tasks(struct worker *worker);
void worker_free(struct worker *worker);
