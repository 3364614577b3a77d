// What the files of control/cluster call in each other, and what nodes say to each other.
//
// A message is a JSON object. The coordinator sends {"order": NAME, ...} and nodes send it
// {"report": NAME, ...}, the first node through a queue of its own. In the order of an attempt:
//
//   order      answered by    meaning
//              ready          this node's links are up; what it found of its input
//   check      step           refuse this start now, while it has changed nothing
//   open       step           restore the tasks from this checkpoint, and open them
//   start                     let records flow
//   trigger    ack, decline   take a checkpoint; each task is reported once its snapshot is stored
//   abort                     forget that checkpoint
//   commit     committed      it is in the log, so sinks may show its rows
//              done           all tasks here have reached their end; their tallies
//   succeed    step           the last checkpoint is committed everywhere; measure the output
//
// At any time a node may report `awaited` (a sink waits for a commit), `request` (a user's, which
// the order `reply` answers), and `writing` (it has started or ceased to store
// snapshots). {"blocked": ...} is the watchdog's news. An attempt ends by a close frame on the
// links.
#pragma once

#include "control/cluster/controller.h"

// ---- controller.c ----

// Leaves with an error that arose on this node.
void controller_fail(struct controller *controller, const struct weir_error *error);
void controller_out_of_memory(struct controller *controller);
// Takes up the figures in a record of the log, unless this process has seen more itself.
void controller_recall(struct controller *controller, const json_t *record);
// A zeroed work item of `size` bytes, to fill in and submit. NULL after failing the controller.
void *controller_new_work_item(
	struct controller *controller, size_t size, void (*work)(struct work_item *),
	void (*done)(struct work_item *));
// The attempt lasts until the work item is done, so `work` may use its execution and coordinator.
void controller_submit(struct work_item *work_item);

// ---- messages.c ----

// Hands each message that has come to its taker. Returns whether there was any.
bool messages_deliver(struct controller *controller);

// ---- peers.c ----

// Watches the links and draws the consequences. Returns when to call again.
uint64_t peers_watch(struct controller *controller);
// A link that is not up, preferably one with a hint; NULL if all are.
const struct link *peers_missing(const struct controller *controller);
// Whether each peer has had this node's close frame, or never will.
bool peers_all_parted(const struct controller *controller);

// ---- orders.c ----

void orders_take(struct controller *controller, const char *type, json_t *message);

// ---- reports.c ----

// Once the links are up.
void reports_ready(struct controller *controller);
// Tells the coordinator how far the tasks have come, and fails the controller if one of them has.
// Returns when to call again.
uint64_t reports_poll(struct controller *controller);
// Gives a task's error with its place in the job. Returns -1.
int reports_task_error(const struct task *task, struct weir_error *error);

// ---- writes.c ----

// Starts to store the snapshots that workers have posted.
void writes_poll(struct controller *controller);
// Lets the next checkpoint build on the files that the tasks were restored from.
void writes_resume(struct controller *controller, const json_t *manifest);
// Lets it build on this one, which is in the log.
void writes_confirm(struct controller *controller, uint32_t checkpoint);
void writes_free(struct attempt *attempt);

// ---- commands.c ----

// Carries on a stop that has had to wait. Returns when to call again.
uint64_t commands_poll(struct controller *controller);
// After a rollback, which the coordinator that held the requests did not survive.
void commands_end_attempt(struct controller *controller);

// ---- finished.c ----

// Reads the log, and ends the node if the job has finished. For a node that waits for others, or
// that has not taken part and hears from a peer that the job has finished.
void finished_look(struct controller *controller, bool peer_finished);
// Ends the node, given the log's last record.
void finished_leave(struct controller *controller, const json_t *record);
// By stage name, how much output this node's sinks have left. Blocks.
json_t *finished_measure(const struct controller *controller);
// Rejects a start of the finished job whose output is elsewhere or gone, unless the finished run is
// `own_run`. Blocks.
int finished_check(
	const struct controller *controller, const char *own_run, const json_t *record,
	struct weir_error *error);

// ---- watchdog.c ----

// Returns when to call again.
uint64_t watchdog_poll(struct controller *controller);
void watchdog_hear(struct controller *controller, const json_t *news);
// After the close frame: whether each worker has either halted or been given up.
bool watchdog_all_halted(const struct controller *controller);
// Once the workers have stopped. If one was given up, closes what tasks it can and returns true:
// the execution must then never be freed. Blocks.
bool watchdog_abandon(const struct watchdog *watchdog, const struct execution *execution);
