// Carries out the coordinator's orders. Those that block run on the work queue, and the others are
// passed to the workers.
#include "control/checkpoint/checkpoint_log.h"
#include "control/cluster/internal.h"
#include "control/cluster/restore.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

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
	struct message order;
	json_t *outputs; // for the report
};

static int open_tasks(const struct execution *execution, struct weir_error *error) {
	for (uint32_t i = 0; i < execution->task_count; i++)
		if (task_open(execution->tasks[i]) < 0)
			return reports_task_error(execution->tasks[i], error);
	return 0;
}

static int check_start(
	const struct controller *controller, const struct message *order,
	struct weir_error *error) {
	const struct job *job = controller_job(controller);
	const struct execution *execution = controller->attempt.execution;
	if (order->record.finished)
		return finished_check(controller, controller->run.id, &order->record, error);
	if (controller->node != 0 && order->slot != 0 &&
	    checkpoint_log_check_shared(controller->platform->storage, order->slot, NULL, error) <
	            0)
		return -1;
	EACH_STAGE (stage, job)
		if (stage_runs_on(stage, controller->node) &&
		    STAGE_CALL(stage, admit, error, &execution->run, order->resumes) < 0)
			return error->fault == WEIR_REJECTED
				? -1
				: error_prefix(error, "stage %s", stage->info.name);
	return controller->attempt.opens_early ? open_tasks(execution, error) : 0;
}

static int restore_and_open(
	const struct controller *controller, const struct message *order,
	struct weir_error *error) {
	struct storage *storage = controller->platform->storage;
	struct execution *execution = controller->attempt.execution;
	const struct manifest *manifest = &order->record.checkpoint;
	if (storage != NULL &&
	    checkpoint_log_check_shared(storage, order->slot, order->record.token, error) < 0)
		return -1;
	if (manifest->id != 0 && restore_execution(execution, storage, manifest, error) < 0)
		return -1;
	return controller->attempt.opens_early ? 0 : open_tasks(execution, error);
}

static int
succeed(const struct controller *controller, json_t **outputs, struct weir_error *error) {
	const struct job *job = controller_job(controller);
	EACH_STAGE (stage, job)
		if (stage_runs_on(stage, controller->node) &&
		    STAGE_CALL(stage, succeed, error, &controller->run) < 0)
			return error_prefix(error, "stage %s", stage->info.name);
	if (controller->platform->storage != NULL)
		*outputs = finished_measure(controller);
	return 0;
}

static int order_work(struct work_item *work_item, struct weir_error *error) {
	struct order_work_item *item = (struct order_work_item *)work_item;
	if (item->order.type == ORDER_CHECK)
		return check_start(work_item->controller, &item->order, error);
	if (item->order.type == ORDER_OPEN)
		return restore_and_open(work_item->controller, &item->order, error);
	return succeed(work_item->controller, &item->outputs, error);
}

static void order_done(struct work_item *work_item) {
	struct order_work_item *done = (struct order_work_item *)work_item;
	struct controller *controller = work_item->controller;
	if (work_item->result < 0) {
		controller_fail(controller, &work_item->error);
	} else if (controller->phase < CONTROLLER_LEAVING) {
		controller->attempt.succeeded = done->order.type == ORDER_SUCCEED;
		controller_send(
			controller, 0, &(struct message){REPORT_STEP, .outputs = done->outputs});
	}
	json_decref(done->order.json);
	json_decref(done->outputs);
}

static void carry_out(struct controller *controller, const struct message *order) {
	struct order_work_item item = {{.work = order_work, order_done}, *order};
	json_incref(order->json);
	controller_submit(controller, &item.work_item, sizeof(item));
}

static struct weir_run run_of(const struct message *order) {
	const struct log_record *record = &order->record;
	struct weir_run run = {
		.epoch = record->epoch,
		.restored = record->checkpoint.id,
		.committed = record->checkpoint.committed};
	memcpy(run.id, record->run.id, sizeof(run.id));
	memcpy(run.replaces, order->replaces, sizeof(run.replaces));
	return run;
}

void orders_take(struct controller *controller, const struct message *order) {
	struct attempt *attempt = &controller->attempt;
	switch (order->type) {
	case ORDER_CHECK:
		attempt->execution->run = run_of(order);
		// A start that replaces a run has no state to restore, so its tasks can open before
		// the epoch is claimed. If an operator's `open` then refuses the job, the earlier
		// run is not fenced and goes on.
		attempt->opens_early = *order->replaces != '\0';
		carry_out(controller, order);
		break;
	case ORDER_OPEN:
		controller->run = run_of(order);
		if (!attempt->opens_early)
			attempt->execution->run = controller->run;
		writes_resume(controller, &order->record.checkpoint);
		carry_out(controller, order);
		break;
	case ORDER_START:
		controller->phase = CONTROLLER_RUNNING;
		attempt->started_at = controller->now;
		controller->observer->attempt_started(controller);
		ORDER_WORKERS(controller, start, true);
		break;
	case ORDER_TRIGGER:
		attempt->triggered = order->checkpoint;
		attempt->triggered_at = controller->now;
		attempt->writes_all = order->full;
		ORDER_WORKERS(
			controller, trigger, (uint64_t)order->checkpoint << 8 | order->barrier);
		break;
	case ORDER_ABORT:
		attempt->aborted = order->checkpoint;
		ORDER_WORKERS(controller, aborted, order->checkpoint);
		break;
	case ORDER_COMMIT:
		attempt->committing = order->checkpoint;
		ORDER_WORKERS(controller, committed, order->checkpoint);
		writes_confirm(controller, order->checkpoint);
		break;
	case ORDER_SUCCEED:
		carry_out(controller, order);
		break;
	default:
		controller->options.reply(
			controller->options.context, order->request_id, order->answer);
	}
}
