// One node's control logic: it joins the others, runs its tasks as the coordinator says, and after
// a failure rolls back and joins again. Like the data plane, it blocks on nothing and does no I/O.
#pragma once

#include "control/checkpoint/history.h"
#include "control/checkpoint/part.h"
#include "control/checkpoint/state_blobs.h"
#include "control/cluster/execution.h"
#include "control/cluster/observer.h"

// Why a node leaves an attempt. It travels as the reason in a wire_close.
enum close_reason { CLOSE_FINISHED, CLOSE_FAILED, CLOSE_REJECTED, CLOSE_STOPPED, CLOSE_RETRY };

enum controller_phase {
	CONTROLLER_NEW,
	CONTROLLER_CONNECTING,
	CONTROLLER_JOINED, // its links are up
	CONTROLLER_RUNNING,
	CONTROLLER_LEAVING,
	CONTROLLER_OVER,
};

// Stands for all the requests that have no answer yet.
#define EVERY_REQUEST UINT64_MAX

struct controller_options {
	bool fresh;
	const char *from; // a savepoint, or NULL
	bool probe_only;  // connect every pair of workers, and leave the rest to the caller
	bool no_summary;  // will be asked for, so old checkpoints can be forgotten
	// If not NULL, why this node cannot take part. It then joins only to tell the others.
	const struct weir_error *refusal;
	// Gives the answer to controller_request; `answer` is borrowed.
	void (*reply)(void *context, uint64_t request, const json_t *answer);
	void *context;
};

// A task's keyed state in checkpoints.
struct task_chains {
	struct chain complete;
	struct chain offered; // to a checkpoint that may yet fail
};

struct watchdog {
	uint64_t looked_at;
	struct stall {
		uint64_t turn;
		uint64_t length;
	} stalls[NODE_WORKERS_MAX];
	json_t *told; // by task, the latest blockage that was logged
};

// What belongs to one attempt, and is zero at the start of the next.
struct attempt {
	struct execution *execution;
	struct coordinator *coordinator; // on the first node
	json_t *own_messages;            // an array
	struct watchdog watchdog;
	uint64_t started_at;
	uint64_t leave_by;
	uint64_t triggered_at;
	uint32_t triggered; // the latest checkpoint of each order
	uint32_t aborted;
	uint32_t committing;        // 0 once all tasks have committed it
	uint32_t awaited;           // the latest commit that a sink has been reported to wait for
	uint32_t writes;            // snapshots on their way to storage
	bool opens_early;           // its tasks are opened before the epoch is claimed
	bool reported_writing;      // the coordinator believes that `writes` is not 0
	bool writes_all;            // the latest checkpoint may not build on earlier files
	bool done;                  // all its tasks have reached their end
	bool succeeded;             // its stages' `succeed` callbacks have run
	struct task_chains *chains; // by the task's place in the execution
	struct mpsc_node *early;    // snapshots that came before their trigger
};

struct controller {
	const struct plan *plan;
	uint32_t node;
	struct platform *platform;
	struct controller_options options;
	uint64_t now;

	enum controller_phase phase;
	uint32_t attempt_number; // the attempt's number
	struct attempt attempt;
	struct observer *observer;
	uint32_t work_items; // under way
	uint64_t waiting_since;
	uint64_t look_at;      // the next look at the checkpoint log while connecting
	uint8_t *hints_logged; // by node
	struct weir_run run;   // the latest that it took part in
	bool stop_wanted;
	uint64_t stop_wanted_at;

	struct wire_close close_frame; // how the attempt has ended
	struct wire_close
		close_frame_sent;  // what the peers are told; workers read it, so it never changes
	bool closing;              // the attempt is over, and a work item is closing its tasks
	struct weir_error outcome; // its text is the close frame's, uncut

	// On the first node, across attempts.
	struct history history;
	uint64_t restarts;
	uint64_t first_started_at;
	uint64_t earlier_time; // from the first attempt's start to the latest one's
};

// Takes the observer; NULL stands for a failed allocation.
struct controller *controller_new(
	const struct plan *plan, uint32_t node, struct platform *platform,
	struct observer *observer, const struct controller_options *options,
	struct weir_error *error);
// Stops its workers if they still run. No work item may be under way.
void controller_free(struct controller *controller);
// Returns when to call it again, unless the control doorbell rings first. When the phase is
// CONTROLLER_OVER, `close frame.reason` says how the job ended.
uint64_t controller_step(struct controller *controller, uint64_t now);

// Ends the job, after a last checkpoint if it takes any. One that takes none fails, unless it has
// reached its end and manages to commit that.
void controller_stop(struct controller *controller);
// Passes a user's request to the coordinator, and takes it: one that the observer answers,
// {"ask": "savepoint", "path"} or {"ask": "stop", "path"?}. A stop that succeeds gets no reply.
void controller_request(struct controller *controller, uint64_t id, json_t *request);
// Ends the attempt and tells the other nodes why. The first reason stands.
void controller_leave(
	struct controller *controller, enum close_reason reason, const char *format, ...)
	WEIR_PRINTF(3, 4);
// As controller_leave, but it also ends a job that is rolling back, whose peers have been told to
// retry.
void controller_end(struct controller *controller, enum close_reason reason, const char *text);
// Whether the job has ended for this node, and only its work items keep it from CONTROLLER_OVER.
bool controller_awaits_only_work_items(const struct controller *controller);
// Takes the message, one of those in internal.h; NULL stands for a failed allocation. Only the
// first node sends to others than itself and the first.
void controller_send(struct controller *controller, uint32_t node, json_t *message);
// Sends bytes to the observer of a node, in order with the messages above. The node's own observer
// receives them before this returns.
void controller_send_to_observer(
	struct controller *controller, uint32_t node, struct weir_bytes message);

static inline const struct job *controller_job(const struct controller *controller) {
	return controller->plan->job;
}

static inline const char *node_name(const struct controller *controller, uint32_t node) {
	return controller_job(controller)->nodes[node].name;
}

// The peer that this node has not heard for longest, if that is long enough to explain a stall.
struct silence {
	uint32_t node;
	uint64_t length; // 0 if there is none such
} peers_silence(const struct controller *controller);

// Why a link is not up.
struct sentence {
	char text[512];
} peers_obstacle(struct controller *controller, const struct link *link);
