// One instance of a stage: its operator between a reader and a writer. It belongs to one worker,
// except that the control side opens it before the start and closes it after the worker has
// stopped.
#pragma once

#include "dataplane/graph/stage.h"
#include "dataplane/runtime/barrier_alignment.h"
#include "dataplane/runtime/hot_keys.h"
#include "dataplane/runtime/reader.h"
#include "dataplane/runtime/state_owner.h"
#include "dataplane/runtime/writer.h"
#include "dataplane/transport/debloat.h"

enum task_state {
	TASK_IDLE,
	TASK_BUSY,    // in its turn
	TASK_QUEUED,  // has work, and waits for its turn
	TASK_WORKING, // off the worker: see weir_work_until
	TASK_AWAITS_CREDIT,
	TASK_AWAITS_NETWORK,
	TASK_STATES,
};

// How far a task has come with a checkpoint.
enum checkpoint_step {
	CHECKPOINT_UNSEEN,
	CHECKPOINT_ALIGNING,
	CHECKPOINT_SAVING,
	CHECKPOINT_DRAINING,
	CHECKPOINT_POSTED
};

struct task_counters {
	counter records_in;
	counter records_out;
	counter time[TASK_STATES]; // up to `since`
	counter state;
	counter since;
	counter turns;
	counter first_record_at;
	counter last_record_at;
	counter checkpoint; // the latest one's id, shifted left by 8, and its checkpoint_step
	counter gauges[WEIR_GAUGES]; // each value plus 1; 0 until it is set
	counter awaited_commit;      // a sink takes no records until it has this one or a later one
	counter committed;           // the latest checkpoint that the operator has committed
};

struct weir_task {
	struct list run_node;
	struct list timer_node;
	uint64_t deadline;
	uint64_t wake_at;
	uint64_t work_until;
	bool steps_are_quick;
	uint64_t timer_at;           // the operator's
	struct send_stream *awaited; // while it awaits credit or the network
	struct worker *worker;       // NULL for the face that an endpoint shows its thread
	struct env *env;
	const struct weir_operator *op;
	void *data;
	bool running;
	bool produced_all;
	bool in_turn;
	bool saving; // weir_save may be called

	// For a task that fronts for another thread, whose operator is an adapter.
	void *adapter;
	int (*poll)(struct weir_task *task); // before and after each turn's work
	bool saves_later;                    // it reports snapshots and commits when they are done
	atomic_bool notified;
	void (*set_gauge)(struct weir_task *face, uint32_t index, uint64_t value); // of a face

	struct weir_task_info info;
	struct gate *gates;
	uint32_t gate_count;
	struct input_channel *inputs;
	struct reader reader;
	struct writer writer;
	struct debloat debloat;
	struct barriers barriers;
	uint32_t commit_asked;

	struct keyed_state *keyed;
	struct cache *cache; // in place of `keyed`
	uint64_t resume_at;  // `work_until`, set aside while the cache waits
	struct owner_tracker owners;
	uint64_t tallies[WEIR_TALLIES];
	struct buffer saved;            // entries for the snapshot being taken
	struct buffer restored;         // entries that it starts from
	struct buffer restored_entries; // the same, as struct weir_entry
	bool opened;

	struct task_counters counters;
	atomic_bool finished; // released after the last change to the tallies
	struct hot_keys hot_keys;
	struct weir_error error;
};

// Off the worker, after `restored` and the channels have been filled from a checkpoint.
int task_open(struct weir_task *task);
void task_close(struct weir_task *task);
void task_free(struct weir_task *task);

// On the worker.
void task_start(struct weir_task *task);
// One bounded turn, from the worker's `now`, which it advances. Returns -1 if the task has failed.
int task_turn(struct weir_task *task);
void task_wake(struct weir_task *task);
void task_input_ready(struct weir_task *task);
// In its turn: whether nothing has to come before its next record.
bool task_takes_input(struct weir_task *task);
struct task_totals task_totals(const struct weir_task *task);
int task_check_size(struct weir_task *task, uint64_t size);
int task_check_batch(struct weir_task *task, const struct weir_batch *batch);

// From any thread: gives the task a turn.
void task_notify(struct weir_task *task);
void task_set_committed(struct weir_task *task, uint32_t checkpoint);
