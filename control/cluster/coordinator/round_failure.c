// The ways in which a checkpoint is given up, and what that costs the job.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "control/cluster/coordinator/coordinator.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdarg.h>

// Before the next try at a checkpoint that something waits for.
#define FAILURE_PAUSE SECOND
// How long a stop waits for alignment. Service managers kill after 10 s or more.
#define STOP_PATIENCE (5 * SECOND)

// Leaves the records to the next checkpoint.
static void give_up(struct coordinator *coordinator, const char *cause) {
	const struct round *round = &coordinator->round;
	checkpoint_stats_fail(round->stats, cause, round_age(coordinator));
	coordinator_order(
		coordinator, json_pack("{sssi}", "order", "abort", "checkpoint", round->id));
	requests_fail(coordinator, cause);
	round_end(coordinator);
}

void round_fail(struct coordinator *coordinator, const char *format, ...) {
	struct controller *controller = coordinator->controller;
	const struct round *round = &coordinator->round;
	char cause[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (++coordinator->failures > settings_of(coordinator)->checkpoint.tolerable_failures) {
		checkpoint_stats_fail(round->stats, cause, round_age(coordinator));
		controller_leave(
			controller, CLOSE_FAILED,
			"checkpoint %u failed: %s; that makes %u in a row, more than "
			"checkpoint.tolerable-failures",
			round->id, cause, coordinator->failures);
		return;
	}
	log_line(LOG_WARNING, "checkpoint %u failed: %s", round->id, cause);
	if (round->is_last || round->request != NULL || commit_is_awaited(coordinator))
		coordinator->pause_until = controller->now + FAILURE_PAUSE;
	give_up(coordinator, cause);
}

void round_redo_in_full(struct coordinator *coordinator, const char *cause) {
	struct round *round = &coordinator->round;
	coordinator->needs_full = true;
	// If storage loses files that have just been written, trying for ever would not help.
	if (round->is_full) {
		round_fail(coordinator, "%s", cause);
		return;
	}
	log_line(
		LOG_WARNING, "checkpoint %u failed: %s; taking a full checkpoint in its place",
		round->id, cause);
	requests_put_back(coordinator);
	give_up(coordinator, cause);
}

// Keeps in the history what the observer has seen the checkpoint wait for, if it knows.
static void note_blocker(struct coordinator *coordinator) {
	const struct controller *controller = coordinator->controller;
	coordinator->round.stats->blocker = controller->observer->checkpoint_blocker(controller);
}

static void
blame_task(struct coordinator *coordinator, const struct weir_stage *stage, uint32_t task) {
	const struct controller *controller = coordinator->controller;
	struct checkpoint_blocker *blocker = &coordinator->round.stats->blocker;
	const char *node = node_name(controller, stage->places[task].node);
	bool writing = coordinator->writing[stage->places[task].node];
	note_blocker(coordinator);
	if (blocker->wait == WAIT_NONE)
		*blocker = checkpoint_blocker(
			writing ? WAIT_STORAGE : WAIT_ALIGNMENT, (struct task_ref){stage, task},
			node);
	round_fail(
		coordinator,
		"stage %s, task %u, node %s: not done within %s (checkpoint.timeout): %s",
		stage->info.name, task, node,
		human_duration(settings_of(coordinator)->checkpoint.timeout).text,
		writing ? "storage is slow; the node is still writing"
			: "its barriers are held up by backpressure");
}

// This does not count as a failure. If the node is dead, the job is to recover, and not to end.
static void blame_silence(struct coordinator *coordinator, uint32_t node) {
	struct sentence cause;
	snprintf(
		cause.text, sizeof(cause.text),
		"not done within %s (checkpoint.timeout): node %s is silent",
		human_duration(settings_of(coordinator)->checkpoint.timeout).text,
		node_name(coordinator->controller, node));
	log_line(LOG_WARNING, "checkpoint %u failed: %s", coordinator->round.id, cause.text);
	give_up(coordinator, cause.text);
}

static void time_out(struct coordinator *coordinator) {
	const struct job *job = controller_job(coordinator->controller);
	struct silence silence = peers_silence(coordinator->controller);
	if (silence.length != 0) {
		blame_silence(coordinator, silence.node);
		return;
	}
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		const json_t *tasks = json_object_get(coordinator->round.saved, stage->info.name);
		for (uint32_t task = 0; task < stage->info.parallelism; task++) {
			if (json_is_null(json_array_get(tasks, task))) {
				blame_task(coordinator, stage, task);
				return;
			}
		}
	}
}

// When a stop's aligned checkpoint gives way to one that overtakes the queues. That is no help
// against slow storage, nor in a mode that never overtakes.
static uint64_t hurry_at(const struct coordinator *coordinator) {
	const struct settings *settings = settings_of(coordinator);
	if (!request_can_hurry(coordinator->round.request) ||
	    (settings->checkpoint.mode != MODE_AUTO && settings->checkpoint.mode != MODE_UNALIGNED))
		return NEVER;
	for (uint32_t node = 0; node < controller_job(coordinator->controller)->node_count; node++)
		if (coordinator->writing[node])
			return NEVER;
	return coordinator->round.triggered_at +
		min_u64(STOP_PATIENCE, settings->checkpoint.timeout / 2);
}

static void hurry(struct coordinator *coordinator) {
	request_hurry(coordinator->round.request);
	note_blocker(coordinator);
	give_up(coordinator, "the stop could not wait for its barriers any longer");
}

uint64_t round_watch_time(struct coordinator *coordinator) {
	uint64_t now = coordinator->controller->now;
	uint64_t deadline =
		coordinator->round.triggered_at + settings_of(coordinator)->checkpoint.timeout;
	if (now >= hurry_at(coordinator))
		hurry(coordinator);
	else if (now >= deadline)
		time_out(coordinator);
	else
		return min_u64(deadline, hurry_at(coordinator));
	return now;
}
