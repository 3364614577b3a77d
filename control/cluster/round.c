// One checkpoint, from its trigger to its commit.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/checkpoint/history.h"
#include "control/checkpoint/match.h"
#include "control/checkpoint/savepoint.h"
#include "control/cluster/coordinator.h"
#include "control/diagnosis/diagnosis.h"
#include "control/metrics/monitor.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdarg.h>

// Before the next try at a checkpoint that something waits for.
#define FAILURE_PAUSE SECOND

static const struct settings *settings_of(const struct coordinator *coordinator) {
	return &member_job(coordinator->member)->settings;
}

static bool is_stop(const json_t *request) {
	return text_at_is(json_object_get(request, "body"), "ask", "stop");
}

// NULL unless the request wants a savepoint.
static const char *savepoint_path(const json_t *request) {
	return json_string_value(json_object_get(json_object_get(request, "body"), "path"));
}

// Takes `answer`.
static void reply(struct coordinator *coordinator, const json_t *request, json_t *answer) {
	member_send(
		coordinator->member, integer_at(request, "from"),
		json_pack(
			"{sssIso}", "order", "reply", "id", (json_int_t)integer_at(request, "id"),
			"body", answer));
}

static void refuse(struct coordinator *coordinator, const json_t *request, const char *cause) {
	reply(coordinator, request, json_pack("{so}", "error", json_from_text(cause)));
}

void round_take_request(struct coordinator *coordinator, uint32_t from, json_t *message) {
	set_integer(message, "from", from);
	json_t *answer = monitor_answer(coordinator->member, json_object_get(message, "body"));
	if (answer != NULL)
		reply(coordinator, message, answer);
	else if (!is_stop(message) && savepoint_path(message) == NULL)
		refuse(coordinator, message, "the running job does not know this request");
	else if (coordinator->ledger.storage == NULL)
		refuse(coordinator, message,
		       "a savepoint needs a job that runs with checkpoint.dir");
	else
		json_array_append(coordinator->requests, message);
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

static void end_round(struct coordinator *coordinator) {
	uint32_t id = coordinator->round.id;
	round_clear(&coordinator->round);
	if (coordinator->ledger.storage != NULL && !coordinator->uncertain)
		coordinator_store(coordinator, prune, json_integer(id), NULL);
}

static WEIR_PRINTF(2, 3) void fail_round(struct coordinator *coordinator, const char *format, ...) {
	struct member *member = coordinator->member;
	struct round *round = &coordinator->round;
	char cause[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	history_fail(round->entry, cause);
	coordinator_order(
		coordinator, json_pack("{sssi}", "order", "abort", "checkpoint", round->id));
	if (++coordinator->failures > settings_of(coordinator)->checkpoint.tolerable_failures) {
		member_leave(
			member, CLOSE_FAILED,
			"checkpoint %u failed: %s; that makes %u in a row, more than "
			"checkpoint.tolerable-failures",
			round->id, cause, coordinator->failures);
		return;
	}
	log_line(LOG_WARNING, "checkpoint %u failed: %s", round->id, cause);
	if (savepoint_path(round->request) != NULL)
		refuse(coordinator, round->request, cause);
	else if (round->request != NULL)
		json_array_insert(coordinator->requests, 0, round->request);
	if (round->is_last || round->request != NULL ||
	    coordinator->awaited_commit > coordinator->last_committed)
		coordinator->pause_until = member->now + FAILURE_PAUSE;
	end_round(coordinator);
}

static enum barrier_kind barrier_kind(const struct coordinator *coordinator) {
	static const enum barrier_kind kinds[] = {
		[MODE_AUTO] = BARRIER_AUTO,
		[MODE_ALIGNED] = BARRIER_ALIGNED,
		[MODE_UNALIGNED] = BARRIER_UNALIGNED,
		[MODE_AT_LEAST_ONCE] = BARRIER_AT_LEAST_ONCE,
	};
	const struct round *round = &coordinator->round;
	if (round->is_last || savepoint_path(round->request) != NULL)
		return BARRIER_ALIGNED;
	return kinds[settings_of(coordinator)->checkpoint.mode];
}

static void trigger(struct coordinator *coordinator, bool is_last) {
	struct member *member = coordinator->member;
	const struct job *job = member_job(member);
	struct round *round = &coordinator->round;
	*round = (struct round){
		ROUND_COLLECTING, ++coordinator->last_id, is_last, member->now,
		.saved = json_object()};
	if (!is_last) {
		round->request = json_incref(json_array_get(coordinator->requests, 0));
		json_array_remove(coordinator->requests, 0);
	}
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		json_t *tasks = json_array();
		for (uint32_t i = 0; i < stage->info.parallelism; i++)
			json_array_append(tasks, json_null());
		json_object_set_new(round->saved, stage->info.name, tasks);
	}
	const char *purpose = savepoint_path(round->request) != NULL ? "savepoint"
		: round->request != NULL                             ? "stop"
		: is_last                                            ? "last"
								     : "periodic";
	round->entry = history_entry(round->id, purpose, coordinator->task_count);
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

static void time_out(struct coordinator *coordinator) {
	const struct member *member = coordinator->member;
	const struct job *job = member_job(member);
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		const json_t *tasks = json_object_get(coordinator->round.saved, stage->info.name);
		for (uint32_t task = 0; task < stage->info.parallelism; task++) {
			if (!json_is_null(json_array_get(tasks, task)))
				continue;
			const char *node = node_name(member, stage->places[task].node);
			bool writing =
				integer_at(json_object_get(member->samples, node), "writes") > 0;
			if (json_object_get(coordinator->round.entry, "held_by") == NULL)
				history_hold(
					coordinator->round.entry,
					writing ? CAUSE_STORAGE : CAUSE_ALIGNMENT, stage->info.name,
					task, node);
			fail_round(
				coordinator,
				"stage %s, task %u, node %s: not done within %s "
				"(checkpoint.timeout): %s",
				stage->info.name, task, node,
				human_duration(job->settings.checkpoint.timeout).text,
				writing ? "storage is slow; the node is still writing"
					: "its barriers are held up by backpressure");
			return;
		}
	}
}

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
		fail_round(coordinator, "node %s: %s", node_name(member, 0), error->text);
		return;
	}
	if (coordinator->ledger.storage != NULL)
		json_replace(&coordinator->record, json_copy(coordinator->ledger.record));
	history_complete(round->entry, member->now - round->triggered_at);
	coordinator->failures = 0;
	coordinator->last_committed = round->id;
	coordinator->pause_until = member->now + settings_of(coordinator)->checkpoint.min_pause;
	coordinator_order(
		coordinator, json_pack("{sssi}", "order", "commit", "checkpoint", round->id));
	// Only what follows a last checkpoint or a request has to wait for the sinks.
	round->phase = ROUND_COMMITTING;
	if (!round->is_last && round->request == NULL)
		end_round(coordinator);
}

// The older checkpoints to keep once another has completed.
static json_t *retained(const struct coordinator *coordinator) {
	json_t *previous = json_object_get(coordinator->record, "checkpoint");
	json_t *older = json_array();
	json_array_extend(older, json_object_get(coordinator->record, "retained"));
	if (json_is_object(previous))
		json_array_append_new(
			older,
			json_pack(
				"{sIsIso}", "id", (json_int_t)integer_at(previous, "id"), "slot",
				(json_int_t)coordinator->ledger.record_slot, "files",
				manifest_files(previous)));
	while (json_array_size(older) >= (size_t)settings_of(coordinator)->checkpoint.retained)
		json_array_remove(older, 0);
	return older;
}

static int
log_checkpoint(struct coordinator *coordinator, json_t *record, struct weir_error *error) {
	return ledger_append(&coordinator->ledger, json_incref(record), error);
}

static void complete(struct coordinator *coordinator) {
	struct member *member = coordinator->member;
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
	json_t *manifest = json_pack(
		"{sisIsososOsO}", "id", round->id, "in_flight_bytes",
		(json_int_t)integer_at(round->entry, "in_flight_bytes"), "stages",
		manifest_stages(job), "shape", manifest_shape(job), "facts",
		coordinator->facts_blob, "tasks", round->saved);
	json_t *record = json_copy(coordinator->record);
	if (json_object_update_new(
		    record,
		    json_pack(
			    "{sososo}", "checkpoint", manifest, "retained", retained(coordinator),
			    "history", history)) < 0)
		json_replace(&record, NULL);
	coordinator_store(coordinator, log_checkpoint, record, commit);
}

static void
serve_request(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct round *round = &coordinator->round;
	const char *path = savepoint_path(round->request);
	if (result != 0)
		refuse(coordinator, round->request, error->text);
	else if (!is_stop(round->request))
		reply(coordinator, round->request,
		      json_pack("{sssi}", "path", path, "checkpoint", round->id));
	else if (path != NULL)
		member_leave(
			coordinator->member, CLOSE_STOPPED,
			"stopped at checkpoint %u, with a savepoint in %s", round->id, path);
	else
		member_leave(
			coordinator->member, CLOSE_STOPPED, "stopped at checkpoint %u", round->id);
	end_round(coordinator);
}

static int export(struct coordinator *coordinator, json_t *request, struct weir_error *error) {
	return savepoint_export(&coordinator->ledger, savepoint_path(request), error);
}

static void after_commit(struct coordinator *coordinator) {
	struct round *round = &coordinator->round;
	if (round->is_last) {
		coordinator_succeed(coordinator);
	} else if (savepoint_path(round->request) != NULL) {
		round->phase = ROUND_EXPORTING;
		coordinator_store(coordinator, export, json_incref(round->request), serve_request);
	} else {
		serve_request(coordinator, 0, NULL);
	}
}

void round_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message) {
	struct member *member = coordinator->member;
	const struct job *job = member_job(member);
	struct round *round = &coordinator->round;
	if (round->phase == ROUND_NONE || integer_at(message, "checkpoint") != round->id)
		return;
	if (strcmp(type, "committed") == 0 && round->phase == ROUND_COMMITTING &&
	    ++round->committed_nodes == job->node_count)
		after_commit(coordinator);
	if (round->phase != ROUND_COLLECTING || integer_at(message, "stage") >= job->stage_count)
		return;
	const char *stage = job->stages[integer_at(message, "stage")].info.name;
	uint32_t task = integer_at(message, "task");
	json_t *body = json_object_get(message, "body");
	json_t *tasks = json_object_get(round->saved, stage);
	if (strcmp(type, "decline") == 0) {
		history_hold(round->entry, CAUSE_STORAGE, stage, task, node_name(member, from));
		fail_round(
			coordinator, "stage %s, task %u, node %s: %s", stage, task,
			node_name(member, from), text_at(message, "body"));
	} else if (
		strcmp(type, "ack") == 0 && json_is_null(json_array_get(tasks, task)) &&
		json_array_set(tasks, task, json_object_get(body, "saved")) == 0) {
		round->acks++;
		history_acknowledge(
			round->entry, stage, task, node_name(member, from),
			json_object_get(body, "statistics"), member->now - round->triggered_at);
	}
}

uint64_t round_poll(struct coordinator *coordinator) {
	const struct member *member = coordinator->member;
	struct round *round = &coordinator->round;
	// The last round's pruning still has the ledger. The chore's end calls us again.
	if (coordinator->storing)
		return NEVER;
	if (round->phase == ROUND_NONE) {
		bool all_done = coordinator->done_nodes == member_job(member)->node_count;
		bool asked = json_array_size(coordinator->requests) > 0;
		bool awaited = coordinator->awaited_commit > coordinator->last_committed;
		uint64_t due =
			max_u64(all_done || asked || awaited ? 0 : coordinator->trigger_at,
		                (all_done || asked) && coordinator->failures == 0
		                        ? 0
		                        : coordinator->pause_until);
		if (member->now < due)
			return due;
		trigger(coordinator, all_done && !asked);
	}
	if (round->phase != ROUND_COLLECTING)
		return NEVER;
	uint64_t deadline = round->triggered_at + settings_of(coordinator)->checkpoint.timeout;
	if (round->acks == coordinator->task_count)
		complete(coordinator);
	else if (member->now >= deadline)
		time_out(coordinator);
	return round->phase == ROUND_COLLECTING ? deadline : member->now;
}
