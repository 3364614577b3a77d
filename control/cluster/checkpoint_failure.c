// Aborts the pending checkpoint after a decline, a timeout or damage, and fails the job after too
// many.
#include "control/base/human.h"
#include "control/cluster/coordinator.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdarg.h>

// The pause before retrying a checkpoint when a request, a sink or the end of the job is waiting
// for it.
#define FAILURE_PAUSE SECOND
// How long a stop waits for alignment. Service managers kill after 10 s or more.
#define STOP_PATIENCE (5 * SECOND)

// Nothing is lost: the next checkpoint covers this one's records.
static void abort_checkpoint(struct coordinator *coordinator, const char *cause) {
	const struct pending_checkpoint *pending = &coordinator->pending;
	checkpoint_stats_fail(pending->stats, cause, pending_age(coordinator));
	coordinator_order(coordinator, &(struct message){ORDER_ABORT, pending->id});
	requests_fail(coordinator, cause);
	pending_end(coordinator);
}

void pending_fail(struct coordinator *coordinator, const char *format, ...) {
	struct controller *controller = coordinator->controller;
	const struct pending_checkpoint *pending = &coordinator->pending;
	char cause[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (++coordinator->failures > job_of(coordinator)->settings.checkpoint.tolerable_failures) {
		checkpoint_stats_fail(pending->stats, cause, pending_age(coordinator));
		controller_leave(
			controller, CLOSE_FAILED,
			"checkpoint %u failed: %s; that makes %u in a row, more than "
			"checkpoint.tolerable-failures",
			pending->id, cause, coordinator->failures);
		return;
	}
	log_line(LOG_WARNING, "checkpoint %u failed: %s", pending->id, cause);
	if (pending->is_last || pending->request != NULL || commit_is_awaited(coordinator))
		coordinator->pause_until = controller->now + FAILURE_PAUSE;
	abort_checkpoint(coordinator, cause);
}

void pending_redo_in_full(struct coordinator *coordinator, const char *cause) {
	struct pending_checkpoint *pending = &coordinator->pending;
	coordinator->needs_full = true;
	// If storage loses files that have just been written, trying for ever would not help.
	if (pending->is_full) {
		pending_fail(coordinator, "%s", cause);
		return;
	}
	log_line(
		LOG_WARNING, "checkpoint %u failed: %s; taking a full checkpoint in its place",
		pending->id, cause);
	requests_put_back(coordinator);
	abort_checkpoint(coordinator, cause);
}

// Records in the history what the checkpoint was last waiting for, if the observer knows.
static void note_blocker(struct coordinator *coordinator) {
	const struct controller *controller = coordinator->controller;
	coordinator->pending.stats->blocker = controller->observer->checkpoint_blocker(controller);
}

static void
blame_task(struct coordinator *coordinator, const struct weir_stage *stage, uint32_t task) {
	const struct controller *controller = coordinator->controller;
	struct checkpoint_blocker *blocker = &coordinator->pending.stats->blocker;
	const char *node = node_name(controller, stage->places[task].node);
	bool writing = coordinator->writing[stage->places[task].node];
	note_blocker(coordinator);
	if (blocker->wait == WAIT_NONE)
		*blocker = checkpoint_blocker(
			writing ? WAIT_STORAGE : WAIT_ALIGNMENT, (struct task_ref){stage, task},
			node);
	pending_fail(
		coordinator,
		"stage %s, task %u, node %s: not done within %s (checkpoint.timeout): %s",
		stage->info.name, task, node,
		human_duration(job_of(coordinator)->settings.checkpoint.timeout).text,
		writing ? "storage is slow; the node is still writing"
			: "its barriers are held up by backpressure");
}

// Aborts a checkpoint that timed out because a node is silent. That does not count toward the limit
// on failures, because a dead node must lead to a recovery and not end the job.
static void blame_silence(struct coordinator *coordinator, uint32_t node) {
	struct sentence cause;
	snprintf(
		cause.text, sizeof(cause.text),
		"not done within %s (checkpoint.timeout): node %s is silent",
		human_duration(job_of(coordinator)->settings.checkpoint.timeout).text,
		node_name(coordinator->controller, node));
	log_line(LOG_WARNING, "checkpoint %u failed: %s", coordinator->pending.id, cause.text);
	abort_checkpoint(coordinator, cause.text);
}

static void time_out(struct coordinator *coordinator) {
	const struct job *job = job_of(coordinator);
	struct silence silence = peers_silence(coordinator->controller);
	if (silence.length != 0) {
		blame_silence(coordinator, silence.node);
		return;
	}
	EACH_STAGE (stage, job) {
		const json_t *tasks = json_object_get(coordinator->pending.saved, stage->info.name);
		for (uint32_t task = 0; task < stage->info.parallelism; task++) {
			if (json_is_null(json_array_get(tasks, task))) {
				blame_task(coordinator, stage, task);
				return;
			}
		}
	}
}

// The time at which a stop without a savepoint aborts its aligned checkpoint and takes an unaligned
// one. NEVER if the mode forbids that, or while snapshots are being stored, since it would not help
// then.
static uint64_t hurry_at(const struct coordinator *coordinator) {
	const struct settings *settings = &job_of(coordinator)->settings;
	const struct checkpoint_request *request = coordinator->pending.request;
	if (request == NULL || request->saves || request->hurried ||
	    (settings->checkpoint.mode != MODE_AUTO && settings->checkpoint.mode != MODE_UNALIGNED))
		return NEVER;
	for (uint32_t node = 0; node < job_of(coordinator)->node_count; node++)
		if (coordinator->writing[node])
			return NEVER;
	return coordinator->pending.triggered_at +
		min_u64(STOP_PATIENCE, settings->checkpoint.timeout / 2);
}

static void hurry(struct coordinator *coordinator) {
	coordinator->pending.request->hurried = true;
	note_blocker(coordinator);
	abort_checkpoint(coordinator, "the stop could not wait for its barriers any longer");
}

uint64_t pending_watch_time(struct coordinator *coordinator) {
	uint64_t now = coordinator->controller->now;
	uint64_t deadline = coordinator->pending.triggered_at +
		job_of(coordinator)->settings.checkpoint.timeout;
	if (now >= hurry_at(coordinator))
		hurry(coordinator);
	else if (now >= deadline)
		time_out(coordinator);
	else
		return min_u64(deadline, hurry_at(coordinator));
	return now;
}
