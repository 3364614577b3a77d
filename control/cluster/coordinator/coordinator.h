// The first node's lead through one attempt: it has every node check the start, claims an epoch,
// has them open their tasks at the same checkpoint, takes checkpoints one at a time, and ends the
// job with a last one.
//
// A job without checkpoints also ends with one, which is kept nowhere: that is when its sinks
// commit.
#pragma once

#include "control/checkpoint/checkpoint_log.h"
#include "control/cluster/internal.h"

enum lead_phase {
	LEAD_GATHERING, // until every node is ready
	LEAD_CHOOSING,  // where to start from
	LEAD_CHECKING,  // on every node, that nothing refuses that start
	LEAD_CLAIMING,  // an epoch
	LEAD_OPENING,   // the tasks, on every node
	LEAD_BEGINNING, // logging a new run
	LEAD_RUNNING,
	LEAD_SUCCEEDING, // the stages, on every node
	LEAD_ENDING,     // logging that the job has finished
};

enum round_phase {
	ROUND_NONE,
	ROUND_COLLECTING, // the tasks' acks
	ROUND_LOGGING,
	ROUND_COMMITTING, // on every node; waited for only by a last checkpoint or a request
	ROUND_SERVING,    // a request: logging that the sinks have committed, and any savepoint
};

// The checkpoint under way.
struct round {
	enum round_phase phase;
	uint32_t id;
	bool is_last;
	bool is_full; // it builds on no earlier file
	uint64_t triggered_at;
	uint32_t acks;
	uint32_t committed_nodes;
	json_t *saved;                  // by stage name, an array of what each task saved
	struct checkpoint_stats *stats; // in the history
	json_t *request;                // that it serves, or NULL
};

struct coordinator {
	struct controller *controller;
	enum lead_phase phase;
	uint32_t awaited;       // nodes that have yet to report on this phase
	json_t *facts;          // by node name
	char survivors_run[17]; // that some node was in before this attempt, or empty

	// These belong to a work item while `storing` is set.
	bool storing;
	struct checkpoint_log checkpoint_log;
	json_t *record;         // what the epoch starts from; for a new run, not yet in the log
	struct storage *source; // has the files of `record` if that is a savepoint's
	json_t *facts_blob;
	bool new_run;
	bool uncertain; // a failed write may have reached the log, so nothing may be pruned

	struct round round;
	struct history unlisted; // takes the place of the history in a job without checkpoints
	uint32_t task_count;
	uint32_t last_id;
	uint32_t last_committed; // in this epoch
	uint32_t awaited_commit; // by a full sink; until then, checkpoints are due at once
	uint64_t trigger_at;     // the next periodic one
	uint64_t pause_until;
	uint32_t failures;       // in a row
	bool needs_full;         // a file that checkpoints build on is gone or damaged
	json_t *requests;        // savepoints and stops that wait their turn
	bool writing[NODES_MAX]; // which nodes are storing snapshots
	uint32_t done_nodes;
	bool concluded;  // all nodes are done, and every stage's `conclude` has passed
	json_t *outputs; // by node name, what finished_measure found
	uint64_t tallies[STAGES_MAX * WEIR_TALLIES];
};

// NULL when out of memory.
struct coordinator *coordinator_new(struct controller *controller);
void coordinator_free(struct coordinator *coordinator);
void coordinator_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message);
// Returns when to call again, unless a report or the end of a work item comes first.
uint64_t coordinator_poll(struct coordinator *coordinator);

// ---- Within the coordinator ----

static inline const struct settings *settings_of(const struct coordinator *coordinator) {
	return &controller_job(coordinator->controller)->settings;
}

static inline uint64_t round_age(const struct coordinator *coordinator) {
	return coordinator->controller->now - coordinator->round.triggered_at;
}

static inline bool commit_is_awaited(const struct coordinator *coordinator) {
	return coordinator->awaited_commit > coordinator->last_committed;
}

// Sends every node the order, and takes it.
void coordinator_order(struct coordinator *coordinator, json_t *order);
// Runs `work` off the control thread, then `then` unless the attempt has ended meanwhile.
typedef int store_work(struct coordinator *coordinator, json_t *argument, struct weir_error *error);
typedef void
store_then(struct coordinator *coordinator, int result, const struct weir_error *error);
// Takes `argument`, which may be NULL.
void coordinator_store(
	struct coordinator *coordinator, store_work *work, json_t *argument, store_then *then);
// Once the last checkpoint is committed on every node.
void coordinator_succeed(struct coordinator *coordinator);

// ---- epoch.c ----

// A store_work: decides where the attempt starts from and sets `record`. It changes nothing.
int epoch_choose(struct coordinator *coordinator, json_t *unused, struct weir_error *error);
// A store_work: claims the epoch, which ends any other start of the job, and updates `record`.
int epoch_claim(struct coordinator *coordinator, json_t *unused, struct weir_error *error);
// Stores the nodes' facts about their input, and sets `facts_blob`. Blocks.
int epoch_save_facts(struct coordinator *coordinator, struct weir_error *error);

// ---- round.c ----

// Triggers a checkpoint that is due, and moves on the one under way. Returns when to call again.
uint64_t round_poll(struct coordinator *coordinator);
// Takes an ack, a decline or a node's commit. Those of any other checkpoint are ignored.
void round_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message);
// Ends the round, and prunes what the log no longer needs.
void round_end(struct coordinator *coordinator);
void round_clear(struct round *round);

// ---- round_failure.c ----

// Gives the round up. Too many failures in a row end the job.
void round_fail(struct coordinator *coordinator, const char *format, ...) WEIR_PRINTF(2, 3);
// A file that the round's checkpoint needs is gone or damaged. Gives the round up, and has a full
// checkpoint follow at once.
void round_redo_in_full(struct coordinator *coordinator, const char *cause);
// While acks are missing: gives it up if they are overdue. Returns when to call round_poll again.
uint64_t round_watch_time(struct coordinator *coordinator);

// ---- requests.c ----

// Answers a request that only looks at the job, and queues one that needs a checkpoint.
void requests_take(struct coordinator *coordinator, uint32_t from, json_t *message);
// Takes the oldest off the queue; NULL if there is none.
json_t *requests_next(struct coordinator *coordinator);
// The round for the request has been committed everywhere. Serves it and ends the round.
void requests_serve(struct coordinator *coordinator);
// That round has failed: a savepoint is refused, and a plain stop gets the next one.
void requests_fail(struct coordinator *coordinator, const char *cause);
// Puts the round's request, if it has one, back at the head of the queue.
void requests_put_back(struct coordinator *coordinator);
// Of a checkpoint, as the history shows it. `request` may be NULL here and below.
enum checkpoint_purpose request_purpose(const json_t *request);
// Whether its checkpoint must hold no records in flight, so that the job can be rescaled from it.
bool request_wants_alignment(const json_t *request);
// Whether it is a plain stop that would rather do without that than wait long.
bool request_can_hurry(const json_t *request);
void request_hurry(json_t *request);
