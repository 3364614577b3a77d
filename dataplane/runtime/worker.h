// A worker: its links, its channels and its tasks, advanced one step at a time by one thread.
// It takes no lock and shares nothing but rings, MPSC queues and single-writer counters.
#pragma once

#include "dataplane/runtime/port_takeover.h"
#include "dataplane/runtime/task.h"
#include "dataplane/transport/transport.h"

struct worker_config {
	uint64_t aligned_timeout;
	uint64_t block_timeout;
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
	struct input_channel *inputs;
	struct send_stream *outputs;
	struct cursor *cursors;
	struct weir_task
		*tasks; // those that carry control channel come first, and run from the beginning
	uint32_t input_count;
	uint32_t output_count;
	uint32_t task_count;
	uint32_t control_task_count;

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
	} seen;                        // of the orders
	struct weir_task **notifiable; // the tasks that other threads notify
	uint32_t notifiable_count;

	_Alignas(64) struct worker_orders orders;
	atomic_bool halted; // by the close frame: no operator will be called again
	struct mpsc_queue snapshots;
	struct weir_task *_Atomic failed; // the first; its error says why
};

// Receives, runs tasks for a bounded time and transmits. Returns when to call it again, unless its
// doorbell rings or a frame arrives first. Never call it again once its takeover is kept.
uint64_t worker_step(struct worker *worker);
void worker_set_timer(struct weir_task *task, uint64_t deadline);
// From any thread, with the task's error filled in.
void worker_fail(struct weir_task *task);

// After the worker has stopped. Close all the node's tasks before freeing any worker, since local
// channels hold each other's frames.
void worker_close_tasks(struct worker *worker);
void worker_free(struct worker *worker);
