// The coordinator's phases, in their order. pending_checkpoint.c takes the checkpoints in between.
#include "control/cluster/coordinator.h"

#include "control/base/json.h"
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
	coordinator->outputs = json_object();
	coordinator->log.storage = controller->platform->storage;
	random_name(controller->platform->env, coordinator->log.token);
	// Nodes report in any order, and messages about them should not depend on it.
	for (uint32_t node = 0; node < job->node_count; node++)
		json_object_set(coordinator->facts, job->nodes[node].name, json_null());
	return coordinator;
}

void coordinator_free(struct coordinator *coordinator) {
	if (coordinator == NULL)
		return;
	struct checkpoint_stats *stats = coordinator->pending.stats;
	if (stats != NULL && stats->status == CHECKPOINT_IN_PROGRESS)
		checkpoint_stats_fail(
			stats, coordinator->controller->outcome.text, pending_age(coordinator));
	history_free(&coordinator->unlisted);
	pending_clear(&coordinator->pending);
	json_decref(coordinator->facts);
	json_decref(coordinator->log.record.json);
	json_decref(coordinator->record.json);
	json_decref(coordinator->facts_blob);
	json_decref(coordinator->history);
	json_decref(coordinator->totals);
	for (struct checkpoint_request *request; (request = coordinator->requests) != NULL;
	     free(request))
		coordinator->requests = request->next;
	json_decref(coordinator->outputs);
	json_decref(coordinator->log.listing);
	if (coordinator->source != NULL)
		coordinator->source->ops->free(coordinator->source);
	free(coordinator);
}

void coordinator_order(struct coordinator *coordinator, const struct message *order) {
	for (uint32_t node = 0; node < job_of(coordinator)->node_count; node++)
		controller_send(coordinator->controller, node, order);
}

struct store_work_item {
	struct work_item work_item;
	store_work *work;
	store_then *then;
};

static int run_store(struct work_item *work_item, struct weir_error *error) {
	const struct store_work_item *store = (struct store_work_item *)work_item;
	return store->work(work_item->controller->attempt.coordinator, error);
}

static void end_store(struct work_item *work_item) {
	struct store_work_item *store = (struct store_work_item *)work_item;
	struct coordinator *coordinator = work_item->controller->attempt.coordinator;
	coordinator->storing = false;
	if (store->then == NULL && work_item->result != 0)
		controller_fail(work_item->controller, &work_item->error);
	else if (store->then != NULL && work_item->controller->phase < CONTROLLER_LEAVING)
		store->then(coordinator, work_item->result, &work_item->error);
}

void coordinator_store(struct coordinator *coordinator, store_work *work, store_then *then) {
	struct store_work_item store = {{.work = run_store, end_store}, work, then};
	coordinator->storing = true;
	controller_submit(coordinator->controller, &store.work_item, sizeof(store));
}

void coordinator_prepare_history(struct coordinator *coordinator) {
	struct history kept = history_copy_for_log(&coordinator->controller->history);
	if (kept.count > 0 && coordinator->pending.phase == PENDING_LOGGING)
		checkpoint_stats_complete(&kept.entries[kept.count - 1], pending_age(coordinator));
	json_replace(&coordinator->history, history_to_json(&kept, kept.count, true));
	history_free(&kept);
}

// Sends an order that every node answers with REPORT_STEP, and tells them where the attempt starts.
static void order_step(struct coordinator *coordinator, enum message_type type) {
	struct message order = {
		type, .record = coordinator->record, .slot = coordinator->log.slot,
		.resumes = !coordinator->new_run};
	if (coordinator->new_run && coordinator->record.checkpoint.id == 0)
		memcpy(order.replaces, coordinator->log.record.run.id, sizeof(order.replaces));
	coordinator->awaited = job_of(coordinator)->node_count;
	coordinator_order(coordinator, &order);
}

static void choose(struct coordinator *coordinator) {
	struct weir_error error;
	if (match_shared_facts(coordinator->facts, &error) < 0)
		controller_leave(coordinator->controller, CLOSE_REJECTED, "%s", error.text);
	else
		coordinator_store(coordinator, epoch_choose, NULL);
}

static void open_all(struct coordinator *coordinator) {
	const struct history *history = &coordinator->controller->history;
	const uint32_t restored = coordinator->record.checkpoint.id;
	controller_restore_stats(coordinator->controller, &coordinator->record);
	coordinator->last_id =
		max_u64(restored, history->count > 0 ? history->entries[history->count - 1].id : 0);
	if (restored != 0)
		log_line(LOG_NOTE, "going on from checkpoint %u", restored);
	order_step(coordinator, ORDER_OPEN);
}

static int append_and_prune(
	struct coordinator *coordinator, struct log_record record, struct weir_error *error) {
	int result = checkpoint_log_append(&coordinator->log, record, error);
	if (result == 0)
		checkpoint_log_prune(&coordinator->log, coordinator->last_id);
	return result;
}

static int log_new_run(struct coordinator *coordinator, struct weir_error *error) {
	return append_and_prune(coordinator, coordinator->record, error);
}

static bool needs_first_checkpoint(const struct coordinator *coordinator) {
	const struct job *job = job_of(coordinator);
	if (coordinator->log.storage == NULL || coordinator->record.checkpoint.id != 0)
		return false;
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (job->stages[i].flags.checkpoints_at_start)
			return true;
	return false;
}

static void start_all(struct coordinator *coordinator) {
	struct controller *controller = coordinator->controller;
	uint64_t interval = job_of(coordinator)->settings.checkpoint.interval;
	if (controller->first_started_at == 0)
		controller->first_started_at = controller->now;
	controller->earlier_time = controller->now - controller->first_started_at;
	coordinator->trigger_at = interval != 0 ? controller->now + interval : NEVER;
	if (needs_first_checkpoint(coordinator))
		coordinator->trigger_at = controller->now;
	coordinator_order(coordinator, &(struct message){ORDER_START});
}

void coordinator_succeed(struct coordinator *coordinator) {
	coordinator->phase = COORDINATOR_SUCCEEDING;
	order_step(coordinator, ORDER_SUCCEED);
}

static int log_finish(struct coordinator *coordinator, struct weir_error *error) {
	struct log_record record = coordinator->log.record;
	record.finished = true;
	record.outputs = coordinator->outputs;
	record.samples = coordinator->totals;
	record.history = coordinator->history;
	return append_and_prune(coordinator, record, error);
}

// Leaves a phase whose reports and storage work are all done, and starts the next one.
static void advance(struct coordinator *coordinator) {
	struct controller *controller = coordinator->controller;
	if (coordinator->phase == COORDINATOR_ENDING) {
		controller_leave(controller, CLOSE_FINISHED, "%s", "");
		return;
	}
	if (coordinator->record.finished && coordinator->phase >= COORDINATOR_CHECKING) {
		finished_leave(controller, &coordinator->record);
		return;
	}
	switch (++coordinator->phase) {
	case COORDINATOR_CHOOSING:
		choose(coordinator);
		break;
	case COORDINATOR_CHECKING:
		order_step(coordinator, ORDER_CHECK);
		break;
	case COORDINATOR_CLAIMING:
		coordinator_store(coordinator, epoch_claim, NULL);
		break;
	case COORDINATOR_OPENING:
		open_all(coordinator);
		break;
	case COORDINATOR_BEGINNING:
		// A new run enters the log only now that all tasks have opened, so that a refusal
		// leaves the earlier run in place.
		if (coordinator->new_run && coordinator->log.storage != NULL)
			coordinator_store(coordinator, log_new_run, NULL);
		break;
	case COORDINATOR_RUNNING:
		start_all(coordinator);
		break;
	default:
		if (coordinator->log.storage == NULL)
			break;
		coordinator->totals = controller->observer->save_totals(controller);
		coordinator_prepare_history(coordinator);
		coordinator_store(coordinator, log_finish, NULL);
	}
}

static int conclude_work(struct work_item *work_item, struct weir_error *error) {
	const uint64_t *tallies = work_item->controller->attempt.coordinator->tallies;
	EACH_STAGE (stage, controller_job(work_item->controller))
		if (STAGE_CALL(stage, conclude, error, tallies + stage->info.index * WEIR_TALLIES) <
		    0)
			return error_prefix(error, "stage %s", stage->info.name);
	return 0;
}

static void conclude_done(struct work_item *work_item) {
	if (work_item->result < 0)
		controller_leave(work_item->controller, CLOSE_FAILED, "%s", work_item->error.text);
	else
		work_item->controller->attempt.coordinator->concluded = true;
}

static void take_tallies(struct coordinator *coordinator, const uint64_t *tallies) {
	const struct job *job = job_of(coordinator);
	for (uint32_t i = 0; i < job->stage_count * WEIR_TALLIES; i++)
		coordinator->tallies[i] += tallies[i];
	struct work_item conclude = {.work = conclude_work, conclude_done};
	if (++coordinator->done_nodes == job->node_count)
		controller_submit(coordinator->controller, &conclude, sizeof(conclude));
}

void coordinator_take_report(
	struct coordinator *coordinator, uint32_t from, const struct message *report) {
	const char *node = node_name(coordinator->controller, from);
	switch (report->type) {
	case REPORT_READY:
		if (coordinator->phase != COORDINATOR_GATHERING)
			break;
		json_object_set(coordinator->facts, node, report->facts);
		if (*report->run != '\0')
			memcpy(coordinator->survivors_run, report->run, sizeof(report->run));
		coordinator->awaited--;
		break;
	case REPORT_STEP:
		if (report->outputs != NULL)
			json_object_set(coordinator->outputs, node, report->outputs);
		coordinator->awaited--;
		break;
	case REPORT_WRITING:
		coordinator->writing[from] = report->writing;
		break;
	case REPORT_DONE:
		take_tallies(coordinator, report->tallies);
		break;
	case REPORT_AWAITED:
		coordinator->awaited_commit =
			max_u64(coordinator->awaited_commit, report->checkpoint);
		break;
	case REPORT_REQUEST:
		requests_take(coordinator, from, report);
		break;
	default:
		pending_take_report(coordinator, from, report);
	}
}

uint64_t coordinator_poll(struct coordinator *coordinator) {
	if (coordinator->phase == COORDINATOR_RUNNING)
		return pending_poll(coordinator);
	if (coordinator->awaited > 0 || coordinator->storing)
		return NEVER;
	advance(coordinator);
	return coordinator->controller->now;
}
