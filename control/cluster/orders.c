// Carries out the coordinator's orders: by a work item where they block, else through the workers.
#include "control/base/json.h"
#include "control/checkpoint/checkpoint_log.h"
#include "control/checkpoint/restore.h"
#include "control/cluster/internal.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

// Sets a field of every worker's worker_orders.
#define ORDER_WORKERS(controller, field, value) \
	do { \
		const struct execution *execution = (controller)->attempt.execution; \
		for (uint32_t i = 0; i < execution->worker_count; i++) \
			execution->workers[i]->orders.field = (value); \
		execution_ring(execution); \
	} while (0)

struct order_work_item {
	struct work_item work_item;
	json_t *order;
	json_t *outputs; // for the report
};

static int open_tasks(const struct execution *execution, struct weir_error *error) {
	for (uint32_t i = 0; i < execution->task_count; i++)
		if (task_open(execution->tasks[i]) < 0)
			return reports_task_error(execution->tasks[i], error);
	return 0;
}

static int
check_start(const struct controller *controller, const json_t *order, struct weir_error *error) {
	const struct job *job = controller_job(controller);
	const struct execution *execution = controller->attempt.execution;
	const json_t *finished = json_object_get(order, "finished");
	if (finished != NULL)
		return finished_check(controller, controller->run.id, finished, error);
	uint64_t slot = integer_at(order, "slot");
	if (controller->node != 0 && slot != 0 &&
	    checkpoint_log_check_shared(controller->platform->storage, slot, NULL, error) < 0)
		return -1;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (stage_runs_on(stage, controller->node) &&
		    STAGE_CALL(stage, admit, error, &execution->run, true_at(order, "resumes")) < 0)
			return error->fault == WEIR_REJECTED
				? -1
				: error_prefix(error, "stage %s", stage->info.name);
	return controller->attempt.opens_early ? open_tasks(execution, error) : 0;
}

static void check_work(struct work_item *work_item) {
	work_item->result = check_start(
		work_item->controller, ((struct order_work_item *)work_item)->order,
		&work_item->error);
}

static int
restore_and_open(const struct controller *controller, json_t *order, struct weir_error *error) {
	struct storage *storage = controller->platform->storage;
	struct execution *execution = controller->attempt.execution;
	json_t *manifest = json_object_get(order, "checkpoint");
	if (storage != NULL &&
	    checkpoint_log_check_shared(
		    storage, integer_at(order, "slot"), text_at(order, "token"), error) < 0)
		return -1;
	if (json_is_object(manifest) && restore_execution(execution, storage, manifest, error) < 0)
		return -1;
	return controller->attempt.opens_early ? 0 : open_tasks(execution, error);
}

static void open_work(struct work_item *work_item) {
	work_item->result = restore_and_open(
		work_item->controller, ((struct order_work_item *)work_item)->order,
		&work_item->error);
}

static void succeed_work(struct work_item *work_item) {
	const struct controller *controller = work_item->controller;
	const struct job *job = controller_job(controller);
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (work_item->result == 0 && stage_runs_on(stage, controller->node) &&
		    STAGE_CALL(stage, succeed, &work_item->error, &controller->run) < 0)
			work_item->result =
				error_prefix(&work_item->error, "stage %s", stage->info.name);
	if (work_item->result == 0 && controller->platform->storage != NULL)
		((struct order_work_item *)work_item)->outputs = finished_measure(controller);
}

static void order_done(struct work_item *work_item) {
	struct order_work_item *done = (struct order_work_item *)work_item;
	struct controller *controller = work_item->controller;
	if (work_item->result < 0) {
		controller_fail(controller, &work_item->error);
	} else if (controller->phase < CONTROLLER_LEAVING) {
		controller->attempt.succeeded = work_item->work == succeed_work;
		controller_send(
			controller, 0,
			json_pack("{sssO*}", "report", "step", "outputs", done->outputs));
	}
	json_decref(done->order);
	json_decref(done->outputs);
	free(work_item);
}

static void
carry_out(struct controller *controller, void (*work)(struct work_item *), json_t *order) {
	struct order_work_item *work_item =
		controller_new_work_item(controller, sizeof(*work_item), work, order_done);
	if (work_item == NULL)
		return;
	work_item->order = json_incref(order);
	controller_submit(&work_item->work_item);
}

static struct weir_run run_of(const json_t *order) {
	const json_t *manifest = json_object_get(order, "checkpoint");
	struct weir_run run = {
		.epoch = integer_at(order, "epoch"),
		.restored = integer_at(manifest, "id"),
		.committed = true_at(manifest, "committed")};
	snprintf(run.id, sizeof(run.id), "%s", text_at(order, "run"));
	snprintf(run.replaces, sizeof(run.replaces), "%s", text_at(order, "replaces"));
	return run;
}

static void take_check(struct controller *controller, json_t *order) {
	controller->attempt.execution->run = run_of(order);
	// A start that replaces a run has no state to roll back, so its tasks can open while that
	// run is still going on. Then a refusal in `open` does not end that run either.
	controller->attempt.opens_early = *text_at(order, "replaces") != '\0';
	carry_out(controller, check_work, order);
}

static void take_open(struct controller *controller, json_t *order) {
	controller->run = run_of(order);
	if (!controller->attempt.opens_early)
		controller->attempt.execution->run = controller->run;
	writes_resume(controller, json_object_get(order, "checkpoint"));
	carry_out(controller, open_work, order);
}

static void take_start(struct controller *controller, json_t *order) {
	(void)order;
	controller->phase = CONTROLLER_RUNNING;
	controller->attempt.started_at = controller->now;
	controller->observer->attempt_started(controller);
	ORDER_WORKERS(controller, start, true);
}

static void take_trigger(struct controller *controller, json_t *order) {
	struct attempt *attempt = &controller->attempt;
	attempt->triggered = integer_at(order, "checkpoint");
	attempt->triggered_at = controller->now;
	attempt->writes_all = true_at(order, "full");
	ORDER_WORKERS(
		controller, trigger,
		(uint64_t)attempt->triggered << 8 | integer_at(order, "kind") % BARRIER_KINDS);
}

static void take_abort(struct controller *controller, json_t *order) {
	controller->attempt.aborted = integer_at(order, "checkpoint");
	ORDER_WORKERS(controller, aborted, controller->attempt.aborted);
}

static void take_commit(struct controller *controller, json_t *order) {
	controller->attempt.committing = integer_at(order, "checkpoint");
	ORDER_WORKERS(controller, committed, controller->attempt.committing);
	writes_confirm(controller, controller->attempt.committing);
}

static void take_succeed(struct controller *controller, json_t *order) {
	carry_out(controller, succeed_work, order);
}

static void take_reply(struct controller *controller, json_t *order) {
	controller->options.reply(
		controller->options.context, integer_at(order, "id"),
		json_object_get(order, "body"));
}

void orders_take(struct controller *controller, const char *type, json_t *message) {
	static const struct {
		const char *type;
		void (*take)(struct controller *controller, json_t *order);
	} takers[] = {
		{"check", take_check},     {"open", take_open},   {"start", take_start},
		{"trigger", take_trigger}, {"abort", take_abort}, {"commit", take_commit},
		{"succeed", take_succeed}, {"reply", take_reply},
	};
	for (size_t i = 0; i < COUNT_OF(takers); i++)
		if (strcmp(type, takers[i].type) == 0)
			takers[i].take(controller, message);
}
