// The phases of an attempt, in their order. Checkpoints in between are round.c's.
#include "control/cluster/coordinator/coordinator.h"

#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "control/checkpoint/match.h"
#include "control/metrics/monitor.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <inttypes.h>
#include <stdlib.h>

static void random_name(struct world *world, char name[17]) {
	uint64_t value = 0;
	world->random(world, &value, sizeof(value));
	snprintf(name, 17, "%016" PRIx64, value);
}

struct coordinator *coordinator_new(struct member *member) {
	const struct job *job = member_job(member);
	struct coordinator *coordinator = calloc(1, sizeof(*coordinator));
	if (coordinator == NULL)
		return NULL;
	coordinator->member = member;
	coordinator->awaited = job->node_count;
	coordinator->facts = json_object();
	coordinator->requests = json_array();
	coordinator->outputs = json_object();
	coordinator->ledger.storage = member->platform->storage;
	random_name(member->platform->world, coordinator->ledger.token);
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
	if (text_at_is(coordinator->round.entry, "status", "IN_PROGRESS")) {
		history_fail(coordinator->round.entry, coordinator->member->outcome.text);
		json_object_del(coordinator->round.entry, "held_by");
	}
	round_clear(&coordinator->round);
	json_decref(coordinator->facts);
	json_decref(coordinator->ledger.record);
	json_decref(coordinator->record);
	json_decref(coordinator->facts_blob);
	json_decref(coordinator->requests);
	json_decref(coordinator->outputs);
	json_decref(coordinator->ledger.listing);
	if (coordinator->source != NULL)
		coordinator->source->ops->free(coordinator->source);
	free(coordinator);
}

void coordinator_order(struct coordinator *coordinator, json_t *order) {
	for (uint32_t node = 0; node < member_job(coordinator->member)->node_count; node++)
		member_send(coordinator->member, node, json_incref(order));
	json_decref(order);
}

struct store_chore {
	struct chore chore;
	store_work *work;
	store_then *then;
	json_t *argument;
};

static void run_store(struct chore *chore) {
	struct store_chore *store = (struct store_chore *)chore;
	chore->result =
		store->work(chore->member->attempt.coordinator, store->argument, &chore->error);
}

static void end_store(struct chore *chore) {
	struct store_chore *store = (struct store_chore *)chore;
	struct coordinator *coordinator = chore->member->attempt.coordinator;
	coordinator->storing = false;
	if (chore->member->phase < MEMBER_LEAVING && store->then != NULL)
		store->then(coordinator, chore->result, &chore->error);
	json_decref(store->argument);
	free(store);
}

void coordinator_store(
	struct coordinator *coordinator, store_work *work, json_t *argument, store_then *then) {
	struct store_chore *store =
		member_new_chore(coordinator->member, sizeof(*store), run_store, end_store);
	if (store == NULL) {
		json_decref(argument);
		return;
	}
	store->work = work;
	store->then = then;
	store->argument = argument;
	coordinator->storing = true;
	member_submit(&store->chore);
}

static void enter(struct coordinator *coordinator, enum lead_phase phase) {
	coordinator->phase = phase;
	coordinator->awaited = member_job(coordinator->member)->node_count;
}

// An order that says where the attempt starts from. Takes `checkpoint`, which may be NULL.
static json_t *
start_order(const struct coordinator *coordinator, const char *name, json_t *checkpoint) {
	const json_t *record = coordinator->record;
	bool is_fresh = coordinator->new_run && json_object_get(record, "checkpoint") == NULL;
	const json_t *replaced =
		is_fresh ? json_object_get(coordinator->ledger.record, "run") : NULL;
	return json_pack(
		"{sssssssIsIso?}", "order", name, "replaces", text_at(replaced, "id"), "run",
		text_at(json_object_get(record, "run"), "id"), "epoch",
		(json_int_t)integer_at(record, "epoch"), "slot",
		(json_int_t)coordinator->ledger.slot, "checkpoint", checkpoint);
}

static void check_all(struct coordinator *coordinator, int result, const struct weir_error *error) {
	if (result != 0) {
		member_fail(coordinator->member, error);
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
	struct member *member = coordinator->member;
	const json_t *record = coordinator->record;
	if (result != 0) {
		member_fail(member, error);
		return;
	}
	if (true_at(record, "finished")) {
		finished_leave(member, record);
		return;
	}
	member_recall(member, record);
	json_t *manifest = json_object_get(record, "checkpoint");
	coordinator->last_id =
		max_u64(integer_at(manifest, "id"), history_last_id(member->history));
	if (json_is_object(manifest))
		log_line(LOG_NOTE, "going on from checkpoint %" PRIu64, integer_at(manifest, "id"));
	json_t *order = start_order(coordinator, "open", json_incref(manifest));
	json_object_set_new(order, "token", json_string(coordinator->ledger.token));
	enter(coordinator, LEAD_OPENING);
	coordinator_order(coordinator, order);
}

static void choose(struct coordinator *coordinator) {
	struct weir_error error;
	if (match_shared_facts(coordinator->facts, &error) < 0) {
		member_leave(coordinator->member, CLOSE_REJECTED, "%s", error.text);
		return;
	}
	enter(coordinator, LEAD_CHOOSING);
	coordinator_store(coordinator, epoch_choose, NULL, check_all);
}

static void claim(struct coordinator *coordinator) {
	enter(coordinator, LEAD_CLAIMING);
	if (true_at(coordinator->record, "finished"))
		finished_leave(coordinator->member, coordinator->record);
	else
		coordinator_store(coordinator, epoch_claim, NULL, open_all);
}

static int log_record(struct coordinator *coordinator, json_t *record, struct weir_error *error) {
	int result = ledger_append(&coordinator->ledger, json_incref(record), error);
	if (result == 0)
		ledger_prune(&coordinator->ledger, coordinator->last_id);
	return result;
}

static bool needs_first_checkpoint(const struct coordinator *coordinator) {
	const struct job *job = member_job(coordinator->member);
	if (coordinator->ledger.storage == NULL ||
	    json_is_object(json_object_get(coordinator->record, "checkpoint")))
		return false;
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (job->stages[i].flags.checkpoints_at_start)
			return true;
	return false;
}

static void start_all(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct member *member = coordinator->member;
	uint64_t interval = member_job(member)->settings.checkpoint.interval;
	if (result != 0) {
		member_fail(member, error);
		return;
	}
	if (member->first_started_at == 0)
		member->first_started_at = member->now;
	member->earlier_time = member->now - member->first_started_at;
	coordinator->trigger_at = interval != 0 ? member->now + interval : NEVER;
	if (needs_first_checkpoint(coordinator))
		coordinator->trigger_at = member->now;
	enter(coordinator, LEAD_RUNNING);
	coordinator_order(coordinator, json_pack("{ss}", "order", "start"));
}

// A new run enters the log only when all tasks have accepted it, so a refusal loses nothing.
static void begin(struct coordinator *coordinator) {
	enter(coordinator, LEAD_BEGINNING);
	if (coordinator->new_run && coordinator->ledger.storage != NULL)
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
		member_fail(coordinator->member, error);
	else
		member_leave(coordinator->member, CLOSE_FINISHED, "%s", "");
}

static void log_finish(struct coordinator *coordinator) {
	const struct member *member = coordinator->member;
	enter(coordinator, LEAD_ENDING);
	if (coordinator->ledger.storage == NULL) {
		finish(coordinator, 0, NULL);
		return;
	}
	json_t *record = json_copy(coordinator->ledger.record);
	json_object_set(record, "finished", json_true());
	json_object_set(record, "outputs", coordinator->outputs);
	json_object_set_new(record, "samples", json_deep_copy(member->samples));
	json_object_set_new(record, "history", history_to_keep(member->history));
	coordinator_store(coordinator, log_record, record, finish);
}

static void conclude_work(struct chore *chore) {
	const struct job *job = member_job(chore->member);
	const uint64_t *tallies = chore->member->attempt.coordinator->tallies;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (chore->result == 0 &&
		    STAGE_CALL(
			    stage, conclude, &chore->error,
			    tallies + stage->info.index * WEIR_TALLIES) < 0)
			chore->result = error_prefix(&chore->error, "stage %s", stage->info.name);
}

static void conclude_done(struct chore *chore) {
	if (chore->result < 0)
		member_leave(chore->member, CLOSE_FAILED, "%s", chore->error.text);
	else
		chore->member->attempt.coordinator->concluded = true;
	free(chore);
}

static void take_tallies(struct coordinator *coordinator, const json_t *tallies) {
	const struct job *job = member_job(coordinator->member);
	for (uint32_t i = 0; i < job->stage_count * WEIR_TALLIES; i++)
		coordinator->tallies[i] += (uint64_t)json_integer_value(json_array_get(tallies, i));
	if (++coordinator->done_nodes < job->node_count)
		return;
	struct chore *chore =
		member_new_chore(coordinator->member, sizeof(*chore), conclude_work, conclude_done);
	if (chore != NULL)
		member_submit(chore);
}

void coordinator_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message) {
	struct member *member = coordinator->member;
	if (strcmp(type, "ready") == 0 && coordinator->phase == LEAD_GATHERING) {
		json_object_set(
			coordinator->facts, node_name(member, from),
			json_object_get(message, "facts"));
		if (*text_at(message, "run") != '\0')
			snprintf(
				coordinator->survivors_run, sizeof(coordinator->survivors_run),
				"%s", text_at(message, "run"));
		coordinator->awaited--;
	} else if (strcmp(type, "step") == 0) {
		if (json_object_get(message, "outputs") != NULL)
			json_object_set(
				coordinator->outputs, node_name(member, from),
				json_object_get(message, "outputs"));
		coordinator->awaited--;
	} else if (strcmp(type, "sample") == 0) {
		json_object_set(
			member->samples, node_name(member, from),
			json_object_get(message, "sample"));
	} else if (strcmp(type, "reading") == 0) {
		monitor_take_reading(member, from, message);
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
