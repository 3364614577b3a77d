// One checkpoint, in the order of this file: it falls due, is triggered, collects an ack from each
// task, enters the log and is committed. From the log on it cannot fail any more.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "control/checkpoint/manifest.h"
#include "control/cluster/coordinator/coordinator.h"
#include "control/diagnosis/diagnosis.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdarg.h>

// Before the next try at a checkpoint that something waits for.
#define FAILURE_PAUSE SECOND
// How long a stop waits for alignment. Service managers kill after 10 s or more.
#define STOP_PATIENCE (5 * SECOND)

static const struct settings *settings_of(const struct coordinator *coordinator) {
	return &member_job(coordinator->member)->settings;
}

static WEIR_PRINTF(2, 3) void fail(struct coordinator *coordinator, const char *format, ...);

// ---- Trigger ----

static bool all_done(const struct coordinator *coordinator) {
	return coordinator->done_nodes == member_job(coordinator->member)->node_count;
}

static bool is_asked_for(const struct coordinator *coordinator) {
	return json_array_size(coordinator->requests) > 0;
}

static bool is_awaited(const struct coordinator *coordinator) {
	return coordinator->awaited_commit > coordinator->last_committed;
}

// A user or the end of the job waits out only the pause after a failure; a full sink also waits out
// checkpoint.min-pause.
static uint64_t due_at(const struct coordinator *coordinator) {
	if (all_done(coordinator) || is_asked_for(coordinator))
		return coordinator->failures == 0 ? 0 : coordinator->pause_until;
	return max_u64(
		is_awaited(coordinator) ? 0 : coordinator->trigger_at, coordinator->pause_until);
}

static enum barrier_kind barrier_kind(const struct coordinator *coordinator) {
	static const enum barrier_kind kinds[] = {
		[MODE_AUTO] = BARRIER_AUTO,
		[MODE_ALIGNED] = BARRIER_ALIGNED,
		[MODE_UNALIGNED] = BARRIER_UNALIGNED,
		[MODE_AT_LEAST_ONCE] = BARRIER_AT_LEAST_ONCE,
	};
	const struct round *round = &coordinator->round;
	if (round->is_last || request_wants_alignment(round->request))
		return BARRIER_ALIGNED;
	return kinds[settings_of(coordinator)->checkpoint.mode];
}

// By stage name, a null for each task.
static json_t *nothing_saved(const struct job *job) {
	json_t *saved = json_object();
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		json_t *tasks = json_array();
		for (uint32_t i = 0; i < stage->info.parallelism; i++)
			json_array_append(tasks, json_null());
		json_object_set_new(saved, stage->info.name, tasks);
	}
	return saved;
}

static void trigger(struct coordinator *coordinator) {
	struct member *member = coordinator->member;
	const struct job *job = member_job(member);
	struct round *round = &coordinator->round;
	json_t *request = requests_next(coordinator);
	*round = (struct round){
		.phase = ROUND_COLLECTING,
		.id = ++coordinator->last_id,
		.is_last = request == NULL && all_done(coordinator),
		.triggered_at = member->now,
		.saved = nothing_saved(job),
		.request = request,
	};
	round->entry = history_entry(
		round->id, round->is_last ? "last" : request_purpose(request),
		coordinator->task_count);
	if (coordinator->ledger.storage != NULL)
		history_add(member->history, round->entry);
	if (coordinator->trigger_at != NEVER)
		coordinator->trigger_at = member->now + job->settings.checkpoint.interval;
	coordinator_order(
		coordinator,
		json_pack(
			"{sssisi}", "order", "trigger", "checkpoint", round->id, "kind",
			barrier_kind(coordinator)));
}

// ---- Acks ----

static void take_task_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message) {
	const struct member *member = coordinator->member;
	struct round *round = &coordinator->round;
	if (integer_at(message, "stage") >= member_job(member)->stage_count)
		return;
	const char *stage = member_job(member)->stages[integer_at(message, "stage")].info.name;
	const char *node = node_name(member, from);
	uint32_t task = integer_at(message, "task");
	json_t *body = json_object_get(message, "body");
	json_t *tasks = json_object_get(round->saved, stage);
	if (strcmp(type, "decline") == 0) {
		history_hold(round->entry, CAUSE_STORAGE, stage, task, node);
		fail(coordinator, "stage %s, task %u, node %s: %s", stage, task, node,
		     text_at(message, "body"));
	} else if (
		strcmp(type, "ack") == 0 && json_is_null(json_array_get(tasks, task)) &&
		json_array_set(tasks, task, json_object_get(body, "saved")) == 0) {
		round->acks++;
		history_acknowledge(
			round->entry, stage, task, node, json_object_get(body, "statistics"),
			member->now - round->triggered_at);
	}
}

// ---- Log and commit ----

static void commit(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct member *member = coordinator->member;
	struct round *round = &coordinator->round;
	coordinator->uncertain = result != 0;
	if (result == LEDGER_FENCED) {
		member_fail(member, error);
		return;
	}
	if (result != 0) {
		history_hold(round->entry, CAUSE_STORAGE, NULL, 0, node_name(member, 0));
		fail(coordinator, "node %s: %s", node_name(member, 0), error->text);
		return;
	}
	history_complete(round->entry, member->now - round->triggered_at);
	coordinator->failures = 0;
	coordinator->last_committed = round->id;
	coordinator->pause_until = member->now + settings_of(coordinator)->checkpoint.min_pause;
	coordinator_order(
		coordinator, json_pack("{sssi}", "order", "commit", "checkpoint", round->id));
	// Only what follows a last checkpoint or a request has to wait for the sinks.
	round->phase = ROUND_COMMITTING;
	if (!round->is_last && round->request == NULL)
		round_end(coordinator);
}

static int append(struct coordinator *coordinator, json_t *record, struct weir_error *error) {
	return ledger_append(&coordinator->ledger, json_incref(record), error);
}

static void log_checkpoint(struct coordinator *coordinator) {
	const struct member *member = coordinator->member;
	const struct job *job = member_job(member);
	struct round *round = &coordinator->round;
	round->phase = ROUND_LOGGING;
	if (coordinator->ledger.storage == NULL) {
		commit(coordinator, 0, NULL);
		return;
	}
	// The logged history already has this checkpoint as complete, which its presence proves.
	json_t *history = history_to_keep(member->history);
	history_complete(
		json_array_get(history, json_array_size(history) - 1),
		member->now - round->triggered_at);
	json_t *manifest = manifest_new(
		job, round->id, integer_at(round->entry, "in_flight_bytes"),
		coordinator->facts_blob, round->saved);
	json_t *record = ledger_next_record(
		&coordinator->ledger, manifest, history, job->settings.checkpoint.retained);
	coordinator_store(coordinator, append, record, commit);
}

static void take_commit_report(struct coordinator *coordinator) {
	struct round *round = &coordinator->round;
	if (++round->committed_nodes < member_job(coordinator->member)->node_count)
		return;
	if (round->is_last)
		coordinator_succeed(coordinator);
	else
		requests_serve(coordinator);
}

void round_clear(struct round *round) {
	json_decref(round->saved);
	json_decref(round->entry);
	json_decref(round->request);
	*round = (struct round){0};
}

static int prune(struct coordinator *coordinator, json_t *checkpoint, struct weir_error *error) {
	(void)error;
	ledger_prune(&coordinator->ledger, json_integer_value(checkpoint));
	return 0;
}

void round_end(struct coordinator *coordinator) {
	uint32_t id = coordinator->round.id;
	round_clear(&coordinator->round);
	if (coordinator->ledger.storage != NULL && !coordinator->uncertain)
		coordinator_store(coordinator, prune, json_integer(id), NULL);
}

// ---- Giving up ----

// Leaves the records to the next checkpoint.
static void give_up(struct coordinator *coordinator, const char *cause) {
	const struct round *round = &coordinator->round;
	history_fail(round->entry, cause);
	coordinator_order(
		coordinator, json_pack("{sssi}", "order", "abort", "checkpoint", round->id));
	requests_fail(coordinator, cause);
	round_end(coordinator);
}

static void fail(struct coordinator *coordinator, const char *format, ...) {
	struct member *member = coordinator->member;
	const struct round *round = &coordinator->round;
	char cause[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (++coordinator->failures > settings_of(coordinator)->checkpoint.tolerable_failures) {
		history_fail(round->entry, cause);
		member_leave(
			member, CLOSE_FAILED,
			"checkpoint %u failed: %s; that makes %u in a row, more than "
			"checkpoint.tolerable-failures",
			round->id, cause, coordinator->failures);
		return;
	}
	log_line(LOG_WARNING, "checkpoint %u failed: %s", round->id, cause);
	if (round->is_last || round->request != NULL || is_awaited(coordinator))
		coordinator->pause_until = member->now + FAILURE_PAUSE;
	give_up(coordinator, cause);
}

static bool is_writing(const struct member *member, uint32_t node) {
	return integer_at(json_object_get(member->samples, node_name(member, node)), "writes") > 0;
}

static void
blame_task(struct coordinator *coordinator, const struct weir_stage *stage, uint32_t task) {
	const struct member *member = coordinator->member;
	json_t *entry = coordinator->round.entry;
	const char *node = node_name(member, stage->places[task].node);
	bool writing = is_writing(member, stage->places[task].node);
	if (json_object_get(entry, "held_by") == NULL)
		history_hold(
			entry, writing ? CAUSE_STORAGE : CAUSE_ALIGNMENT, stage->info.name, task,
			node);
	fail(coordinator, "stage %s, task %u, node %s: not done within %s (checkpoint.timeout): %s",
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
		node_name(coordinator->member, node));
	log_line(LOG_WARNING, "checkpoint %u failed: %s", coordinator->round.id, cause.text);
	json_object_del(coordinator->round.entry, "held_by");
	give_up(coordinator, cause.text);
}

static void time_out(struct coordinator *coordinator) {
	const struct job *job = member_job(coordinator->member);
	struct silence silence = peers_silence(coordinator->member);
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
	for (uint32_t node = 0; node < member_job(coordinator->member)->node_count; node++)
		if (is_writing(coordinator->member, node))
			return NEVER;
	return coordinator->round.triggered_at +
		min_u64(STOP_PATIENCE, settings->checkpoint.timeout / 2);
}

static void hurry(struct coordinator *coordinator) {
	request_hurry(coordinator->round.request);
	give_up(coordinator, "the stop could not wait for its barriers any longer");
}

// ---- What moves it on ----

void round_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message) {
	const struct round *round = &coordinator->round;
	if (integer_at(message, "checkpoint") != round->id)
		return;
	if (round->phase == ROUND_COLLECTING)
		take_task_report(coordinator, from, type, message);
	else if (round->phase == ROUND_COMMITTING && strcmp(type, "committed") == 0)
		take_commit_report(coordinator);
}

uint64_t round_poll(struct coordinator *coordinator) {
	const struct round *round = &coordinator->round;
	uint64_t now = coordinator->member->now;
	// The last round's pruning may still have the ledger. The chore's end calls us again.
	if (coordinator->storing)
		return NEVER;
	if (round->phase == ROUND_NONE && now < due_at(coordinator))
		return due_at(coordinator);
	if (round->phase == ROUND_NONE)
		trigger(coordinator);
	if (round->phase != ROUND_COLLECTING)
		return NEVER;
	uint64_t deadline = round->triggered_at + settings_of(coordinator)->checkpoint.timeout;
	if (round->acks == coordinator->task_count)
		log_checkpoint(coordinator);
	else if (now >= hurry_at(coordinator))
		hurry(coordinator);
	else if (now >= deadline)
		time_out(coordinator);
	else
		return min_u64(deadline, hurry_at(coordinator));
	return now;
}
