// One checkpoint, in the order of this file: it falls due, is triggered, collects an ack from each
// task, enters the log and is committed. Once it is in the log, it can no longer fail.
#include "control/cluster/coordinator.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

// A barrier cannot pass a sink task that is still committing, and that task takes no records for
// the new checkpoint. Tasks that had finished would have some, so two groups of tasks would commit
// by turns. A checkpoint therefore waits this long for the commits of the one before.
#define COMMIT_WAIT SECOND

// ---- Trigger ----

// A checkpoint for a request, for the end of the job or to replace damaged files is due at once,
// except for the pause after a failure. One that a full sink has asked for also observes
// checkpoint.min-pause.
static uint64_t due_at(const struct coordinator *coordinator) {
	if (coordinator->concluded || coordinator->requests != NULL || coordinator->needs_full)
		return coordinator->failures == 0 ? 0 : coordinator->pause_until;
	return max_u64(
		commit_is_awaited(coordinator) ? 0 : coordinator->trigger_at,
		max_u64(coordinator->pause_until,
	                coordinator->committing_nodes > 0 ? coordinator->committing_until : 0));
}

static enum barrier_kind barrier_kind(const struct coordinator *coordinator) {
	static const enum barrier_kind kinds[] = {
		[MODE_AUTO] = BARRIER_AUTO,
		[MODE_ALIGNED] = BARRIER_ALIGNED,
		[MODE_UNALIGNED] = BARRIER_UNALIGNED,
		[MODE_AT_LEAST_ONCE] = BARRIER_AT_LEAST_ONCE,
	};
	const struct pending_checkpoint *pending = &coordinator->pending;
	// An aligned checkpoint holds no records in flight, so the job can be rescaled from it.
	if (pending->is_last || (pending->request != NULL && !pending->request->hurried))
		return BARRIER_ALIGNED;
	return kinds[job_of(coordinator)->settings.checkpoint.mode];
}

// By stage name, a null for each task.
static json_t *nothing_saved(const struct job *job) {
	json_t *saved = json_object();
	EACH_STAGE (stage, job) {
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
	struct pending_checkpoint *pending = &coordinator->pending;
	struct checkpoint_request *request = coordinator->requests;
	enum checkpoint_purpose purpose = coordinator->concluded ? PURPOSE_LAST : PURPOSE_PERIODIC;
	if (request != NULL) {
		coordinator->requests = request->next;
		purpose = request->saves ? PURPOSE_SAVEPOINT : PURPOSE_STOP;
	}
	*pending = (struct pending_checkpoint){
		.phase = PENDING_COLLECTING,
		.id = ++coordinator->last_id,
		.is_last = purpose == PURPOSE_LAST,
		.is_full = coordinator->needs_full,
		.triggered_at = controller->now,
		.saved = nothing_saved(job),
		.request = request,
	};
	const bool listed = coordinator->log.storage != NULL;
	pending->stats = history_add(
		listed ? &controller->history : &coordinator->unlisted, pending->id, purpose,
		task_number(job, job->stage_count, 0), controller->options.no_summary);
	if (pending->stats == NULL) {
		pending_clear(pending);
		controller_out_of_memory(controller);
		return;
	}
	uint64_t interval = job->settings.checkpoint.interval;
	coordinator->trigger_at = interval != 0 ? controller->now + interval : NEVER;
	coordinator_order(
		coordinator,
		&(struct message){
			ORDER_TRIGGER, pending->id, .barrier = barrier_kind(coordinator),
			.full = pending->is_full});
}

// ---- Acks ----

static void
take_decline(struct coordinator *coordinator, const char *node, const struct message *decline) {
	const struct task_ref task = decline->stats.task;
	coordinator->pending.stats->blocker = checkpoint_blocker(WAIT_STORAGE, task, node);
	pending_fail(
		coordinator, "stage %s, task %u, node %s: %s", task.stage->info.name, task.index,
		node, decline->cause);
}

static void take_ack(struct coordinator *coordinator, const char *node, const struct message *ack) {
	struct pending_checkpoint *pending = &coordinator->pending;
	struct task_stats row = ack->stats;
	const char *stage = row.task.stage->info.name;
	json_t *tasks = json_object_get(pending->saved, stage);
	if (!json_is_null(json_array_get(tasks, row.task.index)))
		return;
	json_array_set(tasks, row.task.index, ack->saved);
	task_stats_fit(&row, pending_age(coordinator));
	snprintf(row.node, sizeof(row.node), "%s", node);
	checkpoint_stats_acknowledge(pending->stats, &row);
	log_line(
		LOG_DETAIL, "checkpoint %u: stage %s, task %u, node %s: acknowledged after %.3f ms",
		pending->id, stage, row.task.index, node, (double)row.duration / MILLISECOND);
}

// ---- Log and commit ----

static void commit(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct controller *controller = coordinator->controller;
	struct pending_checkpoint *pending = &coordinator->pending;
	if (result != 0 && result != CHECKPOINT_LOG_FENCED)
		pending->stats->blocker = checkpoint_blocker(
			WAIT_STORAGE, (struct task_ref){0}, node_name(controller, 0));
	if (result == CHECKPOINT_LOG_DAMAGED) {
		pending_redo_in_full(coordinator, error->text);
		return;
	}
	coordinator->uncertain = result != 0;
	if (result == CHECKPOINT_LOG_FENCED) {
		controller_fail(controller, error);
		return;
	}
	if (result != 0) {
		pending_fail(coordinator, "node %s: %s", node_name(controller, 0), error->text);
		return;
	}
	checkpoint_stats_complete(pending->stats, pending_age(coordinator));
	coordinator->failures = 0;
	coordinator->needs_full = false;
	coordinator->last_committed = pending->id;
	coordinator->committing_nodes = job_of(coordinator)->node_count;
	coordinator->committing_until = controller->now + COMMIT_WAIT;
	coordinator->pause_until =
		controller->now + job_of(coordinator)->settings.checkpoint.min_pause;
	coordinator_order(coordinator, &(struct message){ORDER_COMMIT, pending->id});
	// Only the last checkpoint, a savepoint and a stop stay pending until the sinks have
	// committed.
	pending->phase = PENDING_COMMITTING;
	if (!pending->is_last && pending->request == NULL)
		pending_end(coordinator);
}

static int append(struct coordinator *coordinator, struct weir_error *error) {
	const struct job *job = job_of(coordinator);
	const struct pending_checkpoint *pending = &coordinator->pending;
	struct checkpoint_log *log = &coordinator->log;
	if (pending->is_full && epoch_save_facts(coordinator, error) < 0)
		return -1;
	struct log_record record = log->record;
	record.checkpoint = (struct manifest){
		pending->id,         pending->stats->in_flight_bytes, manifest_stages(job),
		manifest_shape(job), coordinator->facts_blob,         pending->saved};
	record.checkpoint.input_rules = job->input_rules;
	record.retained = checkpoint_log_next_retained(log, job->settings.checkpoint.retained);
	record.history = coordinator->history;
	int result = checkpoint_log_check_files(
		log, &record.checkpoint, pending->request != NULL, error);
	if (result == 0)
		result = checkpoint_log_append(log, record, error);
	json_decref(record.checkpoint.stages);
	json_decref(record.checkpoint.shape);
	json_decref(record.retained);
	return result;
}

static void log_checkpoint(struct coordinator *coordinator) {
	coordinator->pending.phase = PENDING_LOGGING;
	if (coordinator->log.storage == NULL) {
		commit(coordinator, 0, NULL);
		return;
	}
	coordinator_prepare_history(coordinator);
	coordinator_store(coordinator, append, commit);
}

static void take_commit_report(struct coordinator *coordinator) {
	struct pending_checkpoint *pending = &coordinator->pending;
	if (--coordinator->committing_nodes > 0 || pending->phase != PENDING_COMMITTING)
		return;
	if (pending->is_last)
		coordinator_succeed(coordinator);
	else
		requests_serve(coordinator);
}

void pending_clear(struct pending_checkpoint *pending) {
	json_decref(pending->saved);
	free(pending->request);
	*pending = (struct pending_checkpoint){0};
}

static int prune(struct coordinator *coordinator, struct weir_error *error) {
	(void)error;
	checkpoint_log_prune(&coordinator->log, coordinator->last_id);
	return 0;
}

void pending_end(struct coordinator *coordinator) {
	pending_clear(&coordinator->pending);
	if (coordinator->log.storage != NULL && !coordinator->uncertain)
		coordinator_store(coordinator, prune, NULL);
}

// ---- Events ----

void pending_take_report(
	struct coordinator *coordinator, uint32_t from, const struct message *report) {
	const struct pending_checkpoint *pending = &coordinator->pending;
	const char *node = node_name(coordinator->controller, from);
	if (report->type == REPORT_COMMITTED && report->checkpoint == coordinator->last_committed)
		take_commit_report(coordinator);
	if (report->checkpoint != pending->id)
		return;
	if (report->type == REPORT_ACK && pending->phase == PENDING_COLLECTING)
		take_ack(coordinator, node, report);
	else if (report->type == REPORT_DECLINE && pending->phase == PENDING_COLLECTING)
		take_decline(coordinator, node, report);
}

uint64_t pending_poll(struct coordinator *coordinator) {
	const struct pending_checkpoint *pending = &coordinator->pending;
	uint64_t now = coordinator->controller->now;
	// The previous checkpoint's pruning may still be using the log. This function is called
	// again when that has finished.
	if (coordinator->storing)
		return NEVER;
	if (pending->phase == PENDING_NONE && now < due_at(coordinator))
		return due_at(coordinator);
	if (pending->phase == PENDING_NONE)
		trigger(coordinator);
	if (pending->phase != PENDING_COLLECTING)
		return NEVER;
	if (pending->stats->acknowledged < pending->stats->task_count)
		return pending_watch_time(coordinator);
	log_checkpoint(coordinator);
	return now;
}
