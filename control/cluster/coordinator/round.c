// One checkpoint, in the order of this file: it falls due, is triggered, collects an ack from each
// task, enters the log and is committed. From the log on it cannot fail any more.
#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "control/checkpoint/manifest.h"
#include "control/cluster/coordinator/coordinator.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

// ---- Trigger ----

static bool is_asked_for(const struct coordinator *coordinator) {
	return json_array_size(coordinator->requests) > 0;
}

// A request, the end of the job and a repair wait out only the pause after a failure. A full sink
// also waits out checkpoint.min-pause.
static uint64_t due_at(const struct coordinator *coordinator) {
	if (coordinator->concluded || is_asked_for(coordinator) || coordinator->needs_full)
		return coordinator->failures == 0 ? 0 : coordinator->pause_until;
	return max_u64(
		commit_is_awaited(coordinator) ? 0 : coordinator->trigger_at,
		coordinator->pause_until);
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
	struct controller *controller = coordinator->controller;
	const struct job *job = controller_job(controller);
	struct round *round = &coordinator->round;
	json_t *request = requests_next(coordinator);
	*round = (struct round){
		.phase = ROUND_COLLECTING,
		.id = ++coordinator->last_id,
		.is_last = request == NULL && coordinator->concluded,
		.is_full = coordinator->needs_full,
		.triggered_at = controller->now,
		.saved = nothing_saved(job),
		.request = request,
	};
	const bool listed = coordinator->checkpoint_log.storage != NULL;
	round->stats = history_add(
		listed ? &controller->history : &coordinator->unlisted, round->id,
		round->is_last ? PURPOSE_LAST : request_purpose(request), coordinator->task_count,
		controller->options.no_summary);
	if (round->stats == NULL) {
		round_clear(round);
		controller_out_of_memory(controller);
		return;
	}
	uint64_t interval = job->settings.checkpoint.interval;
	coordinator->trigger_at = interval != 0 ? controller->now + interval : NEVER;
	coordinator_order(
		coordinator,
		json_pack(
			"{sssisisb}", "order", "trigger", "checkpoint", round->id, "kind",
			barrier_kind(coordinator), "full", round->is_full));
}

// ---- Acks ----

static void take_task_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message) {
	const struct controller *controller = coordinator->controller;
	struct round *round = &coordinator->round;
	if (integer_at(message, "stage") >= controller_job(controller)->stage_count)
		return;
	const struct weir_stage *stages = controller_job(controller)->stages;
	const char *stage = stages[integer_at(message, "stage")].info.name;
	const char *node = node_name(controller, from);
	uint32_t task = integer_at(message, "task");
	const struct task_ref sender = {&stages[integer_at(message, "stage")], task};
	json_t *body = json_object_get(message, "body");
	json_t *tasks = json_object_get(round->saved, stage);
	if (strcmp(type, "decline") == 0) {
		round->stats->blocker = checkpoint_blocker(WAIT_STORAGE, sender, node);
		round_fail(
			coordinator, "stage %s, task %u, node %s: %s", stage, task, node,
			text_at(message, "body"));
	} else if (
		strcmp(type, "ack") == 0 && json_is_null(json_array_get(tasks, task)) &&
		json_array_set(tasks, task, json_object_get(body, "saved")) == 0) {
		round->acks++;
		struct task_stats row = task_stats_from_json(
			json_object_get(body, "statistics"), controller_job(controller));
		row.task = sender;
		row.duration = controller->now - round->triggered_at;
		snprintf(row.node, sizeof(row.node), "%s", node);
		checkpoint_stats_acknowledge(round->stats, &row);
		log_line(
			LOG_DETAIL,
			"checkpoint %u: stage %s, task %u, node %s: acknowledged after %.3f ms",
			round->id, stage, task, node, (double)row.duration / MILLISECOND);
	}
}

// ---- Log and commit ----

static void commit(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct controller *controller = coordinator->controller;
	struct round *round = &coordinator->round;
	if (result == CHECKPOINT_LOG_DAMAGED) {
		round->stats->blocker = checkpoint_blocker(
			WAIT_STORAGE, (struct task_ref){0}, node_name(controller, 0));
		round_redo_in_full(coordinator, error->text);
		return;
	}
	coordinator->uncertain = result != 0;
	if (result == CHECKPOINT_LOG_FENCED) {
		controller_fail(controller, error);
		return;
	}
	if (result != 0) {
		round->stats->blocker = checkpoint_blocker(
			WAIT_STORAGE, (struct task_ref){0}, node_name(controller, 0));
		round_fail(coordinator, "node %s: %s", node_name(controller, 0), error->text);
		return;
	}
	checkpoint_stats_complete(round->stats, controller->now - round->triggered_at);
	coordinator->failures = 0;
	coordinator->needs_full = false;
	coordinator->last_committed = round->id;
	coordinator->pause_until = controller->now + settings_of(coordinator)->checkpoint.min_pause;
	coordinator_order(
		coordinator, json_pack("{sssi}", "order", "commit", "checkpoint", round->id));
	// Only what follows a last checkpoint or a request has to wait for the sinks.
	round->phase = ROUND_COMMITTING;
	if (!round->is_last && round->request == NULL)
		round_end(coordinator);
}

static int append(struct coordinator *coordinator, json_t *record, struct weir_error *error) {
	const struct round *round = &coordinator->round;
	struct checkpoint_log *checkpoint_log = &coordinator->checkpoint_log;
	if (round->is_full && epoch_save_facts(coordinator, error) < 0)
		return -1;
	int result = checkpoint_log_check_files(
		checkpoint_log, json_object_get(record, "checkpoint"), round->request != NULL,
		error);
	return result == 0 ? checkpoint_log_append(checkpoint_log, json_incref(record), error)
			   : result;
}

static void log_checkpoint(struct coordinator *coordinator) {
	const struct controller *controller = coordinator->controller;
	const struct job *job = controller_job(controller);
	struct round *round = &coordinator->round;
	round->phase = ROUND_LOGGING;
	if (coordinator->checkpoint_log.storage == NULL) {
		commit(coordinator, 0, NULL);
		return;
	}
	// The logged history already has this checkpoint as complete, which its presence proves.
	struct history kept = history_copy_for_log(&controller->history);
	if (kept.count > 0)
		checkpoint_stats_complete(
			&kept.entries[kept.count - 1], controller->now - round->triggered_at);
	json_t *history = history_to_json(&kept, kept.count, true);
	history_free(&kept);
	json_t *manifest = manifest_new(
		job, round->id, round->stats->in_flight_bytes, coordinator->facts_blob,
		round->saved);
	json_t *record = checkpoint_log_next_record(
		&coordinator->checkpoint_log, manifest, history, job->settings.checkpoint.retained);
	coordinator_store(coordinator, append, record, commit);
}

static void take_commit_report(struct coordinator *coordinator) {
	struct round *round = &coordinator->round;
	if (++round->committed_nodes < controller_job(coordinator->controller)->node_count)
		return;
	if (round->is_last)
		coordinator_succeed(coordinator);
	else
		requests_serve(coordinator);
}

void round_clear(struct round *round) {
	json_decref(round->saved);

	json_decref(round->request);
	*round = (struct round){0};
}

static int prune(struct coordinator *coordinator, json_t *checkpoint, struct weir_error *error) {
	(void)error;
	checkpoint_log_prune(&coordinator->checkpoint_log, json_integer_value(checkpoint));
	return 0;
}

void round_end(struct coordinator *coordinator) {
	uint32_t id = coordinator->round.id;
	round_clear(&coordinator->round);
	if (coordinator->checkpoint_log.storage != NULL && !coordinator->uncertain)
		coordinator_store(coordinator, prune, json_integer(id), NULL);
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
	uint64_t now = coordinator->controller->now;
	// The last round's pruning may still have the checkpoint log. The work item's end calls us
	// again.
	if (coordinator->storing)
		return NEVER;
	if (round->phase == ROUND_NONE && now < due_at(coordinator))
		return due_at(coordinator);
	if (round->phase == ROUND_NONE)
		trigger(coordinator);
	if (round->phase != ROUND_COLLECTING)
		return NEVER;
	if (round->acks < coordinator->task_count)
		return round_watch_time(coordinator);
	log_checkpoint(coordinator);
	return now;
}
