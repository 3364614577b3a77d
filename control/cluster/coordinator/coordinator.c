// The phases of an attempt, in their order. Checkpoints in between are round.c's.
#include "control/cluster/coordinator/coordinator.h"

#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "control/checkpoint/match.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <inttypes.h>
#include <stdlib.h>

static void random_name(struct env *env, char name[17]) {
	uint64_t value = 0;
	env->random(env, &value, sizeof(value));
	snprintf(name, 17, "%016" PRIx64, value);
}

struct coordinator *coordinator_new(struct controller *controller) {
	const struct job *job = controller_job(controller);
	struct coordinator *coordinator = calloc(1, sizeof(*coordinator));
	if (coordinator == NULL)
		return NULL;
	coordinator->controller = controller;
	coordinator->awaited = job->node_count;
	coordinator->facts = json_object();
	coordinator->requests = json_array();
	coordinator->outputs = json_object();
	coordinator->checkpoint_log.storage = controller->platform->storage;
	random_name(controller->platform->env, coordinator->checkpoint_log.token);
	// Nodes report in any order, and messages about them should not depend on it.
	for (uint32_t node = 0; node < job->node_count; node++)
		json_object_set(coordinator->facts, job->nodes[node].name, json_null());
	for (uint32_t i = 0; i < job->stage_count; i++)
		coordinator->task_count += job->stages[i].info.parallelism;
	return coordinator;
}

void coordinator_free(struct coordinator *coordinator) {
	if (coordinator == NULL)
		return;
	struct checkpoint_stats *stats = coordinator->round.stats;
	if (stats != NULL && stats->status == CHECKPOINT_IN_PROGRESS) {
		checkpoint_stats_fail(
			stats, coordinator->controller->outcome.text, round_age(coordinator));
	}
	history_free(&coordinator->unlisted);
	round_clear(&coordinator->round);
	json_decref(coordinator->facts);
	json_decref(coordinator->checkpoint_log.record);
	json_decref(coordinator->record);
	json_decref(coordinator->facts_blob);
	json_decref(coordinator->requests);
	json_decref(coordinator->outputs);
	json_decref(coordinator->checkpoint_log.listing);
	if (coordinator->source != NULL)
		coordinator->source->ops->free(coordinator->source);
	free(coordinator);
}

void coordinator_order(struct coordinator *coordinator, json_t *order) {
	for (uint32_t node = 0; node < controller_job(coordinator->controller)->node_count; node++)
		controller_send(coordinator->controller, node, json_incref(order));
	json_decref(order);
}

struct store_work_item {
	struct work_item work_item;
	store_work *work;
	store_then *then;
	json_t *argument;
};

static void run_store(struct work_item *work_item) {
	struct store_work_item *store = (struct store_work_item *)work_item;
	work_item->result = store->work(
		work_item->controller->attempt.coordinator, store->argument, &work_item->error);
}

static void end_store(struct work_item *work_item) {
	struct store_work_item *store = (struct store_work_item *)work_item;
	struct coordinator *coordinator = work_item->controller->attempt.coordinator;
	coordinator->storing = false;
	if (work_item->controller->phase < CONTROLLER_LEAVING && store->then != NULL)
		store->then(coordinator, work_item->result, &work_item->error);
	json_decref(store->argument);
	free(store);
}

void coordinator_store(
	struct coordinator *coordinator, store_work *work, json_t *argument, store_then *then) {
	struct store_work_item *store = controller_new_work_item(
		coordinator->controller, sizeof(*store), run_store, end_store);
	if (store == NULL) {
		json_decref(argument);
		return;
	}
	store->work = work;
	store->then = then;
	store->argument = argument;
	coordinator->storing = true;
	controller_submit(&store->work_item);
}

static void enter(struct coordinator *coordinator, enum lead_phase phase) {
	coordinator->phase = phase;
	coordinator->awaited = controller_job(coordinator->controller)->node_count;
}

// An order that says where the attempt starts from. Takes `checkpoint`, which may be NULL.
static json_t *
start_order(const struct coordinator *coordinator, const char *name, json_t *checkpoint) {
	const json_t *record = coordinator->record;
	bool is_fresh = coordinator->new_run && json_object_get(record, "checkpoint") == NULL;
	const json_t *replaced =
		is_fresh ? json_object_get(coordinator->checkpoint_log.record, "run") : NULL;
	return json_pack(
		"{sssssssIsIso?}", "order", name, "replaces", text_at(replaced, "id"), "run",
		text_at(json_object_get(record, "run"), "id"), "epoch",
		(json_int_t)integer_at(record, "epoch"), "slot",
		(json_int_t)coordinator->checkpoint_log.slot, "checkpoint", checkpoint);
}

static void check_all(struct coordinator *coordinator, int result, const struct weir_error *error) {
	if (result != 0) {
		controller_fail(coordinator->controller, error);
		return;
	}
	const json_t *manifest = json_object_get(coordinator->record, "checkpoint");
	json_t *order = start_order(
		coordinator, "check",
		json_pack(
			"{sIsb}", "id", (json_int_t)integer_at(manifest, "id"), "committed",
			true_at(manifest, "committed")));
	json_object_set(order, "resumes", json_boolean(!coordinator->new_run));
	if (true_at(coordinator->record, "finished"))
		json_object_set(order, "finished", coordinator->record);
	enter(coordinator, LEAD_CHECKING);
	coordinator_order(coordinator, order);
}

static void open_all(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct controller *controller = coordinator->controller;
	const json_t *record = coordinator->record;
	if (result != 0) {
		controller_fail(controller, error);
		return;
	}
	if (true_at(record, "finished")) {
		finished_leave(controller, record);
		return;
	}
	controller_recall(controller, record);
	json_t *manifest = json_object_get(record, "checkpoint");
	const struct history *history = &controller->history;
	coordinator->last_id =
		max_u64(integer_at(manifest, "id"),
	                history->count > 0 ? history->entries[history->count - 1].id : 0);
	if (json_is_object(manifest))
		log_line(LOG_NOTE, "going on from checkpoint %" PRIu64, integer_at(manifest, "id"));
	json_t *order = start_order(coordinator, "open", json_incref(manifest));
	json_object_set_new(order, "token", json_string(coordinator->checkpoint_log.token));
	enter(coordinator, LEAD_OPENING);
	coordinator_order(coordinator, order);
}

static void choose(struct coordinator *coordinator) {
	struct weir_error error;
	if (match_shared_facts(coordinator->facts, &error) < 0) {
		controller_leave(coordinator->controller, CLOSE_REJECTED, "%s", error.text);
		return;
	}
	enter(coordinator, LEAD_CHOOSING);
	coordinator_store(coordinator, epoch_choose, NULL, check_all);
}

static void claim(struct coordinator *coordinator) {
	enter(coordinator, LEAD_CLAIMING);
	if (true_at(coordinator->record, "finished"))
		finished_leave(coordinator->controller, coordinator->record);
	else
		coordinator_store(coordinator, epoch_claim, NULL, open_all);
}

static int log_record(struct coordinator *coordinator, json_t *record, struct weir_error *error) {
	int result =
		checkpoint_log_append(&coordinator->checkpoint_log, json_incref(record), error);
	if (result == 0)
		checkpoint_log_prune(&coordinator->checkpoint_log, coordinator->last_id);
	return result;
}

static bool needs_first_checkpoint(const struct coordinator *coordinator) {
	const struct job *job = controller_job(coordinator->controller);
	if (coordinator->checkpoint_log.storage == NULL ||
	    json_is_object(json_object_get(coordinator->record, "checkpoint")))
		return false;
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (job->stages[i].flags.checkpoints_at_start)
			return true;
	return false;
}

static void start_all(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct controller *controller = coordinator->controller;
	uint64_t interval = controller_job(controller)->settings.checkpoint.interval;
	if (result != 0) {
		controller_fail(controller, error);
		return;
	}
	if (controller->first_started_at == 0)
		controller->first_started_at = controller->now;
	controller->earlier_time = controller->now - controller->first_started_at;
	coordinator->trigger_at = interval != 0 ? controller->now + interval : NEVER;
	if (needs_first_checkpoint(coordinator))
		coordinator->trigger_at = controller->now;
	enter(coordinator, LEAD_RUNNING);
	coordinator_order(coordinator, json_pack("{ss}", "order", "start"));
}

// A new run enters the log only when all tasks have accepted it, so a refusal loses nothing.
static void begin(struct coordinator *coordinator) {
	enter(coordinator, LEAD_BEGINNING);
	if (coordinator->new_run && coordinator->checkpoint_log.storage != NULL)
		coordinator_store(
			coordinator, log_record, json_copy(coordinator->record), start_all);
	else
		start_all(coordinator, 0, NULL);
}

void coordinator_succeed(struct coordinator *coordinator) {
	enter(coordinator, LEAD_SUCCEEDING);
	coordinator_order(coordinator, json_pack("{ss}", "order", "succeed"));
}

static void finish(struct coordinator *coordinator, int result, const struct weir_error *error) {
	if (result != 0)
		controller_fail(coordinator->controller, error);
	else
		controller_leave(coordinator->controller, CLOSE_FINISHED, "%s", "");
}

static void log_finish(struct coordinator *coordinator) {
	const struct controller *controller = coordinator->controller;
	enter(coordinator, LEAD_ENDING);
	if (coordinator->checkpoint_log.storage == NULL) {
		finish(coordinator, 0, NULL);
		return;
	}
	json_t *record = json_copy(coordinator->checkpoint_log.record);
	json_object_set(record, "finished", json_true());
	json_object_set(record, "outputs", coordinator->outputs);
	json_object_set_new(record, "samples", controller->observer->save_totals(controller));
	struct history history = history_copy_for_log(&controller->history);
	json_object_set_new(record, "history", history_to_json(&history, history.count, true));
	history_free(&history);
	coordinator_store(coordinator, log_record, record, finish);
}

static void conclude_work(struct work_item *work_item) {
	const struct job *job = controller_job(work_item->controller);
	const uint64_t *tallies = work_item->controller->attempt.coordinator->tallies;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (work_item->result == 0 &&
		    STAGE_CALL(
			    stage, conclude, &work_item->error,
			    tallies + stage->info.index * WEIR_TALLIES) < 0)
			work_item->result =
				error_prefix(&work_item->error, "stage %s", stage->info.name);
}

static void conclude_done(struct work_item *work_item) {
	if (work_item->result < 0)
		controller_leave(work_item->controller, CLOSE_FAILED, "%s", work_item->error.text);
	else
		work_item->controller->attempt.coordinator->concluded = true;
	free(work_item);
}

static void take_tallies(struct coordinator *coordinator, const json_t *tallies) {
	const struct job *job = controller_job(coordinator->controller);
	for (uint32_t i = 0; i < job->stage_count * WEIR_TALLIES; i++)
		coordinator->tallies[i] += (uint64_t)json_integer_value(json_array_get(tallies, i));
	if (++coordinator->done_nodes < job->node_count)
		return;
	struct work_item *work_item = controller_new_work_item(
		coordinator->controller, sizeof(*work_item), conclude_work, conclude_done);
	if (work_item != NULL)
		controller_submit(work_item);
}

void coordinator_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message) {
	struct controller *controller = coordinator->controller;
	if (strcmp(type, "ready") == 0 && coordinator->phase == LEAD_GATHERING) {
		json_object_set(
			coordinator->facts, node_name(controller, from),
			json_object_get(message, "facts"));
		if (*text_at(message, "run") != '\0')
			snprintf(
				coordinator->survivors_run, sizeof(coordinator->survivors_run),
				"%s", text_at(message, "run"));
		coordinator->awaited--;
	} else if (strcmp(type, "step") == 0) {
		if (json_object_get(message, "outputs") != NULL)
			json_object_set(
				coordinator->outputs, node_name(controller, from),
				json_object_get(message, "outputs"));
		coordinator->awaited--;
	} else if (strcmp(type, "writing") == 0) {
		coordinator->writing[from] = true_at(message, "writing");
	} else if (strcmp(type, "done") == 0) {
		take_tallies(coordinator, json_object_get(message, "tallies"));
	} else if (strcmp(type, "awaited") == 0) {
		coordinator->awaited_commit =
			max_u64(coordinator->awaited_commit, integer_at(message, "checkpoint"));
	} else if (strcmp(type, "request") == 0) {
		requests_take(coordinator, from, message);
	} else {
		round_take_report(coordinator, from, type, message);
	}
}

uint64_t coordinator_poll(struct coordinator *coordinator) {
	if (coordinator->phase == LEAD_RUNNING)
		return round_poll(coordinator);
	if (coordinator->awaited > 0 || coordinator->storing)
		return NEVER;
	if (coordinator->phase == LEAD_GATHERING)
		choose(coordinator);
	else if (coordinator->phase == LEAD_CHECKING)
		claim(coordinator);
	else if (coordinator->phase == LEAD_OPENING)
		begin(coordinator);
	else if (coordinator->phase == LEAD_SUCCEEDING)
		log_finish(coordinator);
	return NEVER;
}
