// Carries out the coordinator's orders: by a chore where they block, else through the workers.
#include "control/base/json.h"
#include "control/checkpoint/ledger.h"
#include "control/checkpoint/restore.h"
#include "control/cluster/internal.h"
#include "control/metrics/monitor.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

// Sets a field of every worker's worker_orders.
#define ORDER_WORKERS(member, field, value) \
	do { \
		const struct crew *crew = (member)->attempt.crew; \
		for (uint32_t i = 0; i < crew->worker_count; i++) \
			crew->workers[i]->orders.field = (value); \
		crew_ring(crew); \
	} while (0)

struct order_chore {
	struct chore chore;
	json_t *order;
	json_t *outputs; // for the report
};

static int open_tasks(const struct crew *crew, struct weir_error *error) {
	for (uint32_t i = 0; i < crew->task_count; i++)
		if (task_open(crew->tasks[i]) < 0)
			return reports_task_error(crew->tasks[i], error);
	return 0;
}

static int check_start(const struct member *member, const json_t *order, struct weir_error *error) {
	const struct job *job = member_job(member);
	const struct crew *crew = member->attempt.crew;
	const json_t *finished = json_object_get(order, "finished");
	if (finished != NULL)
		return finished_check(member, member->run.id, finished, error);
	uint64_t slot = integer_at(order, "slot");
	if (member->node != 0 && slot != 0 &&
	    ledger_check_shared(member->platform->storage, slot, NULL, error) < 0)
		return -1;
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (stage_runs_on(stage, member->node) &&
		    STAGE_CALL(stage, admit, error, &crew->run, true_at(order, "resumes")) < 0)
			return error->fault == WEIR_REJECTED
				? -1
				: error_prefix(error, "stage %s", stage->info.name);
	return member->attempt.opens_early ? open_tasks(crew, error) : 0;
}

static void check_work(struct chore *chore) {
	chore->result =
		check_start(chore->member, ((struct order_chore *)chore)->order, &chore->error);
}

static int restore_and_open(const struct member *member, json_t *order, struct weir_error *error) {
	struct storage *storage = member->platform->storage;
	struct crew *crew = member->attempt.crew;
	json_t *manifest = json_object_get(order, "checkpoint");
	if (storage != NULL &&
	    ledger_check_shared(
		    storage, integer_at(order, "slot"), text_at(order, "token"), error) < 0)
		return -1;
	if (json_is_object(manifest) && restore_crew(crew, storage, manifest, error) < 0)
		return -1;
	return member->attempt.opens_early ? 0 : open_tasks(crew, error);
}

static void open_work(struct chore *chore) {
	chore->result = restore_and_open(
		chore->member, ((struct order_chore *)chore)->order, &chore->error);
}

static void succeed_work(struct chore *chore) {
	const struct member *member = chore->member;
	const struct job *job = member_job(member);
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (chore->result == 0 && stage_runs_on(stage, member->node) &&
		    STAGE_CALL(stage, succeed, &chore->error, &member->run) < 0)
			chore->result = error_prefix(&chore->error, "stage %s", stage->info.name);
	if (chore->result == 0 && member->platform->storage != NULL)
		((struct order_chore *)chore)->outputs = finished_measure(member);
}

static void order_done(struct chore *chore) {
	struct order_chore *done = (struct order_chore *)chore;
	struct member *member = chore->member;
	if (chore->result < 0) {
		member_fail(member, &chore->error);
	} else if (member->phase < MEMBER_LEAVING) {
		member->attempt.succeeded = chore->work == succeed_work;
		member_send(
			member, 0,
			json_pack("{sssO*}", "report", "step", "outputs", done->outputs));
	}
	json_decref(done->order);
	json_decref(done->outputs);
	free(chore);
}

static void carry_out(struct member *member, void (*work)(struct chore *), json_t *order) {
	struct order_chore *chore = member_new_chore(member, sizeof(*chore), work, order_done);
	if (chore == NULL)
		return;
	chore->order = json_incref(order);
	member_submit(&chore->chore);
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

static void take_check(struct member *member, json_t *order) {
	member->attempt.crew->run = run_of(order);
	// A start that replaces a run has no state to roll back, so its tasks can open while that
	// run is still going on. Then a refusal in `open` does not end that run either.
	member->attempt.opens_early = *text_at(order, "replaces") != '\0';
	carry_out(member, check_work, order);
}

static void take_open(struct member *member, json_t *order) {
	member->run = run_of(order);
	if (!member->attempt.opens_early)
		member->attempt.crew->run = member->run;
	writes_resume(member, json_object_get(order, "checkpoint"));
	carry_out(member, open_work, order);
}

static void take_start(struct member *member, json_t *order) {
	(void)order;
	member->phase = MEMBER_RUNNING;
	member->attempt.started_at = member->now;
	monitor_start_attempt(member);
	ORDER_WORKERS(member, start, true);
}

static void take_trigger(struct member *member, json_t *order) {
	struct attempt *attempt = &member->attempt;
	attempt->triggered = integer_at(order, "checkpoint");
	attempt->triggered_at = member->now;
	attempt->writes_all = true_at(order, "full");
	ORDER_WORKERS(
		member, trigger,
		(uint64_t)attempt->triggered << 8 | integer_at(order, "kind") % BARRIER_KINDS);
}

static void take_abort(struct member *member, json_t *order) {
	member->attempt.aborted = integer_at(order, "checkpoint");
	ORDER_WORKERS(member, aborted, member->attempt.aborted);
}

static void take_commit(struct member *member, json_t *order) {
	member->attempt.committing = integer_at(order, "checkpoint");
	ORDER_WORKERS(member, committed, member->attempt.committing);
	writes_confirm(member, member->attempt.committing);
}

static void take_succeed(struct member *member, json_t *order) {
	carry_out(member, succeed_work, order);
}

static void take_channels(struct member *member, json_t *order) {
	(void)order;
	monitor_give_channels(member);
}

static void take_reply(struct member *member, json_t *order) {
	member->options.reply(
		member->options.context, integer_at(order, "id"), json_object_get(order, "body"));
}

void orders_take(struct member *member, const char *type, json_t *message) {
	static const struct {
		const char *type;
		void (*take)(struct member *member, json_t *order);
	} takers[] = {
		{"check", take_check},     {"open", take_open},         {"start", take_start},
		{"trigger", take_trigger}, {"abort", take_abort},       {"commit", take_commit},
		{"succeed", take_succeed}, {"channels", take_channels}, {"reply", take_reply},
	};
	for (size_t i = 0; i < COUNT_OF(takers); i++)
		if (strcmp(type, takers[i].type) == 0)
			takers[i].take(member, message);
}
