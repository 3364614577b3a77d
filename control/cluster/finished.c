// Handles the start of a job that has already finished. That start succeeds only if the job's
// output is still where this start would put it. The other nodes may be gone, so each node decides
// from the checkpoint log alone.
#include "control/base/json.h"
#include "control/checkpoint/checkpoint_log.h"
#include "control/checkpoint/match.h"
#include "control/cluster/internal.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"

#define RUN_AGAIN "--fresh runs it again"

void finished_leave(struct controller *controller, const struct log_record *record) {
	if (controller->phase >= CONTROLLER_LEAVING)
		return;
	controller_restore_stats(controller, record);
	controller_leave(
		controller, CLOSE_FINISHED, "%s",
		controller->run.epoch != 0 ? "" : "the job has already finished; " RUN_AGAIN);
}

static bool is_measured(const struct controller *controller, const struct weir_stage *stage) {
	return stage->info.op->measure != NULL && stage_runs_on(stage, controller->node);
}

json_t *finished_measure(const struct controller *controller) {
	const struct job *job = controller_job(controller);
	json_t *amounts = json_object();
	EACH_STAGE (stage, job) {
		struct weir_error error;
		uint64_t amount = 0;
		if (!is_measured(controller, stage))
			continue;
		// The output is committed, so a failure to measure it is no reason to fail the job.
		if (STAGE_CALL(stage, measure, &error, &controller->run, &amount) < 0)
			log_line(
				LOG_DETAIL, "stage %s: cannot measure its output: %s",
				stage->info.name, error.text);
		else
			set_integer(amounts, stage->info.name, amount);
	}
	return amounts;
}

static int check_output(
	const struct weir_stage *stage, const struct weir_run *run, const json_t *amounts,
	struct weir_error *error) {
	const json_t *saved = json_object_get(amounts, stage->info.name);
	uint64_t least = json_is_integer(saved) ? (uint64_t)json_integer_value(saved) : 1;
	uint64_t amount = 0;
	if (STAGE_CALL(stage, measure, error, run, &amount) < 0)
		return error_prefix(error, "stage %s: cannot find its output", stage->info.name);
	if (amount >= least)
		return 0;
	return weir_reject(
		error, "stage %s: %s its output is gone", stage->info.name,
		amount == 0 ? "all" : "part of");
}

int finished_check(
	const struct controller *controller, const char *own_run, const struct log_record *record,
	struct weir_error *error) {
	const struct job *job = controller_job(controller);
	const json_t *amounts =
		json_object_get(record->outputs, node_name(controller, controller->node));
	struct weir_run run = {
		.epoch = record->epoch, .restored = record->checkpoint.id, .committed = true};
	memcpy(run.id, record->run.id, sizeof(run.id));
	if (strcmp(run.id, own_run) == 0) // this process has written the output
		return 0;
	int result = match_places(job, &record->checkpoint, error);
	EACH_STAGE (stage, job)
		if (result == 0 && is_measured(controller, stage))
			result = check_output(stage, &run, amounts, error);
	if (result == 0)
		return 0;
	const struct weir_error cause = *error;
	return (cause.fault == WEIR_REJECTED ? weir_reject : weir_fail)(
		error, "the job has already finished, but %s; " RUN_AGAIN, cause.text);
}

struct log_lookup {
	struct work_item work_item;
	struct weir_run run;
	struct checkpoint_log log;
	bool peer_finished;
};

// Returns 1 if the job has finished, else 0 or -1.
static int look_work(struct work_item *work_item, struct weir_error *error) {
	struct log_lookup *look = (struct log_lookup *)work_item;
	const struct controller *controller = work_item->controller;
	const struct job *job = controller_job(controller);
	const struct log_record *record = &look->log.record;
	// If the log cannot be read, the coordinator will report that.
	if (checkpoint_log_load(&look->log, error) < 0 || !record->finished)
		return 0;
	bool starts_anew = controller->options.fresh || controller->options.from != NULL;
	if (starts_anew && !look->peer_finished && strcmp(record->run.id, look->run.id) != 0)
		return 0;
	json_t *facts = json_pack(
		"{so}", node_name(controller, controller->node),
		facts_of_node(job, controller->node));
	int result = match_checkpoint(job, facts, look->log.storage, &record->checkpoint, error);
	json_decref(facts);
	return result < 0 || finished_check(controller, look->run.id, record, error) < 0 ? -1 : 1;
}

static void look_done(struct work_item *work_item) {
	struct log_lookup *look = (struct log_lookup *)work_item;
	if (work_item->result < 0)
		controller_fail(work_item->controller, &work_item->error);
	else if (work_item->result > 0 || look->peer_finished)
		finished_leave(work_item->controller, &look->log.record);
	json_decref(look->log.record.json);
}

void finished_look(struct controller *controller, bool peer_finished) {
	struct log_lookup look = {
		{.work = look_work, look_done},
		controller->run,
		{controller->platform->storage},
		peer_finished};
	if (look.log.storage != NULL && controller->work_items == 0)
		controller_submit(controller, &look.work_item, sizeof(look));
}
