// The coordinator runs on the first node, for one attempt. It has every node check the start,
// claims an epoch, has the nodes open their tasks at the same checkpoint, takes checkpoints one at
// a time, and ends the job with a last one.
//
// A job without checkpoint.dir also ends with a checkpoint, which is not stored: that is when its
// sinks commit.
#pragma once

#include "control/checkpoint/checkpoint_log.h"
#include "control/cluster/internal.h"

// A phase ends when all nodes have reported on its order, or when its storage work is done.
enum coordinator_phase {
	COORDINATOR_GATHERING, // waiting until every node is ready
	COORDINATOR_CHOOSING,  // choosing where to start from
	COORDINATOR_CHECKING,  // every node checks that it can start from there
	COORDINATOR_CLAIMING,  // claiming an epoch
	COORDINATOR_OPENING,   // every node opens its tasks
	COORDINATOR_BEGINNING, // logging a new run
	COORDINATOR_RUNNING,
	COORDINATOR_SUCCEEDING, // the stages' `succeed` callbacks run on every node
	COORDINATOR_ENDING,     // logging that the job has finished
};

enum pending_phase {
	PENDING_NONE,
	PENDING_COLLECTING, // waiting for the tasks' acks
	PENDING_LOGGING,
	// Waiting until every node has committed. Only the job's last checkpoint, a savepoint and a
	// stop wait for that.
	PENDING_COMMITTING,
	// For a savepoint or a stop: logging that the sinks have committed, and exporting any
	// savepoint.
	PENDING_SERVING,
};

// A stop or a savepoint. Each gets a checkpoint of its own.
struct checkpoint_request {
	struct checkpoint_request *next;
	uint32_t node; // the node that awaits the reply
	uint64_t id;
	bool stops;
	bool saves;   // it wants a savepoint at `path`
	bool hurried; // a stop has given up waiting for an aligned checkpoint
	char path[];
};

struct pending_checkpoint {
	enum pending_phase phase;
	uint32_t id;
	bool is_last;
	bool is_full; // it builds on no earlier file
	uint64_t triggered_at;
	json_t *saved;                  // the manifest's `tasks`, with null for each missing ack
	struct checkpoint_stats *stats; // in the history
	struct checkpoint_request *request; // the stop or savepoint that it is for, or NULL
};

struct coordinator {
	struct controller *controller;
	enum coordinator_phase phase;
	uint32_t awaited;       // nodes that have yet to report on this phase
	json_t *facts;          // by node name
	char survivors_run[17]; // the run that surviving nodes were in, or empty

	// These belong to a work item while `storing` is set.
	bool storing;
	struct checkpoint_log log;
	struct log_record record; // what the epoch starts from; for a new run, not yet in the log
	struct storage *source;   // has the files of `record` if that is a savepoint's
	json_t *facts_blob;
	json_t *history; // for the next record of the log
	json_t *totals;  // for the record that says that the job has finished
	bool new_run;
	bool uncertain; // a failed write may have reached the log, so nothing may be pruned

	struct pending_checkpoint pending;
	struct history unlisted; // takes the place of the history in a job without checkpoints
	uint32_t last_id;
	uint32_t last_committed;   // in this epoch
	uint32_t committing_nodes; // that have yet to report that commit
	uint64_t committing_until; // when the next checkpoint stops waiting for them
	// The checkpoint whose commit a full sink is waiting for. Until that commit, checkpoints
	// are due at once.
	uint32_t awaited_commit;
	uint64_t trigger_at; // of the next periodic checkpoint
	uint64_t pause_until;
	uint32_t failures;                   // in a row
	bool needs_full;                     // a file that checkpoints build on is gone or damaged
	struct checkpoint_request *requests; // queued, oldest first
	bool writing[NODES_MAX];             // which nodes are storing snapshots
	uint32_t done_nodes;
	bool concluded;  // all nodes are done, and every stage's `conclude` has passed
	json_t *outputs; // by node name, what finished_measure found
	uint64_t tallies[STAGES_MAX * WEIR_TALLIES];
};

// NULL when out of memory.
struct coordinator *coordinator_new(struct controller *controller);
void coordinator_free(struct coordinator *coordinator);
void coordinator_take_report(
	struct coordinator *coordinator, uint32_t from, const struct message *report);
// Returns when to call again, unless a report or the end of a work item comes first.
uint64_t coordinator_poll(struct coordinator *coordinator);

// ---- Within the coordinator ----

static inline const struct job *job_of(const struct coordinator *coordinator) {
	return controller_job(coordinator->controller);
}

static inline uint64_t pending_age(const struct coordinator *coordinator) {
	return coordinator->controller->now - coordinator->pending.triggered_at;
}

static inline bool commit_is_awaited(const struct coordinator *coordinator) {
	return coordinator->awaited_commit > coordinator->last_committed;
}

// Sends the order to every node, this one included.
void coordinator_order(struct coordinator *coordinator, const struct message *order);
typedef int store_work(struct coordinator *coordinator, struct weir_error *error);
typedef void
store_then(struct coordinator *coordinator, int result, const struct weir_error *error);
// Runs `work` on the work queue. Afterwards the control thread calls `then`, unless the attempt has
// ended meanwhile. If `then` is NULL, an error fails the job.
void coordinator_store(struct coordinator *coordinator, store_work *work, store_then *then);
// Sets `history`. The pending checkpoint appears there as completed, which it is once the record
// has been written.
void coordinator_prepare_history(struct coordinator *coordinator);
// Call it once the last checkpoint is committed on every node.
void coordinator_succeed(struct coordinator *coordinator);

// ---- epoch.c, whose calls block ----

// Decides where the attempt starts from and sets `record`. It writes nothing.
store_work epoch_choose;
// Claims the epoch, which ends any other start of the job, and updates `record`.
store_work epoch_claim;
// Stores the nodes' facts about their input, and sets `facts_blob`.
store_work epoch_save_facts;

// ---- pending_checkpoint.c ----

// Triggers a checkpoint that is due, and advances the pending one. Returns when to call again.
uint64_t pending_poll(struct coordinator *coordinator);
// Takes an ack, a decline or a node's commit. Those of any other checkpoint are ignored.
void pending_take_report(
	struct coordinator *coordinator, uint32_t from, const struct message *report);
// Forgets the pending checkpoint, and prunes what the log no longer needs.
void pending_end(struct coordinator *coordinator);
void pending_clear(struct pending_checkpoint *pending);

// ---- checkpoint_failure.c ----

// Aborts the pending checkpoint. Too many failures in a row end the job.
void pending_fail(struct coordinator *coordinator, const char *format, ...) WEIR_PRINTF(2, 3);
// Aborts the pending checkpoint because a file that it needs is gone or damaged, and has a full
// checkpoint follow at once.
void pending_redo_in_full(struct coordinator *coordinator, const char *cause);
// Aborts the pending checkpoint if its missing acks are overdue. Returns when to call again.
uint64_t pending_watch_time(struct coordinator *coordinator);

// ---- requests.c ----

// Answers a request that only looks at the job, and queues one that needs a checkpoint.
void requests_take(struct coordinator *coordinator, uint32_t from, const struct message *report);
// Serves the pending checkpoint's request, once that checkpoint is committed everywhere.
void requests_serve(struct coordinator *coordinator);
// The pending checkpoint has failed: a savepoint is refused, and a stop without one waits for the
// next checkpoint.
void requests_fail(struct coordinator *coordinator, const char *cause);
// Puts the pending checkpoint's request, if it has one, back at the head of the queue.
void requests_put_back(struct coordinator *coordinator);
