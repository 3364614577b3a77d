// A job that has already finished. Starting it again succeeds only while its results are where this
// start would put them. The other nodes may be gone, so each node can learn it all from the log.
#include "control/base/json.h"
#include "control/checkpoint/ledger.h"
#include "control/checkpoint/match.h"
#include "control/cluster/internal.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"

#include <stdlib.h>

#define RUN_AGAIN "--fresh runs it again"

void finished_leave(struct member *member, const json_t *record) {
	if (member->phase >= MEMBER_LEAVING)
		return;
	member_recall(member, record);
	member_leave(
		member, CLOSE_FINISHED, "%s",
		member->run.epoch != 0 ? "" : "the job has already finished; " RUN_AGAIN);
}

static bool is_measured(const struct member *member, const struct weir_stage *stage) {
	return stage->info.op->measure != NULL && stage_runs_on(stage, member->node);
}

json_t *finished_measure(const struct member *member) {
	const struct job *job = member_job(member);
	json_t *amounts = json_object();
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		struct weir_error error;
		uint64_t amount = 0;
		if (!is_measured(member, stage))
			continue;
		// The output is committed, so this is no reason to fail the job.
		if (STAGE_CALL(stage, measure, &error, &member->run, &amount) < 0)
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
	uint64_t least = saved != NULL ? (uint64_t)json_integer_value(saved) : 1;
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
	const struct member *member, const char *own_run, const json_t *record,
	struct weir_error *error) {
	const struct job *job = member_job(member);
	const json_t *manifest = json_object_get(record, "checkpoint");
	const json_t *amounts = json_object_get(
		json_object_get(record, "outputs"), node_name(member, member->node));
	struct weir_run run = {
		.epoch = integer_at(record, "epoch"),
		.restored = integer_at(manifest, "id"),
		.committed = true};
	snprintf(run.id, sizeof(run.id), "%s", text_at(json_object_get(record, "run"), "id"));
	if (strcmp(run.id, own_run) == 0) // this process has written the output
		return 0;
	int result = match_places(job, manifest, error);
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (result == 0 && is_measured(member, stage))
			result = check_output(stage, &run, amounts, error);
	if (result == 0)
		return 0;
	const struct weir_error cause = *error;
	return (cause.fault == WEIR_REJECTED ? weir_reject : weir_fail)(
		error, "the job has already finished, but %s; " RUN_AGAIN, cause.text);
}

struct log_lookup {
	struct chore chore;
	struct weir_run run;
	struct ledger ledger;
	bool peer_finished;
};

static int check_record(const struct log_lookup *look, struct weir_error *error) {
	const struct member *member = look->chore.member;
	const struct ledger *ledger = &look->ledger;
	const struct job *job = member_job(member);
	json_t *facts = json_pack(
		"{so}", node_name(member, member->node), facts_of_node(job, member->node));
	int result = match_checkpoint(
		job, facts, ledger->storage, json_object_get(ledger->record, "checkpoint"), error);
	json_decref(facts);
	return result < 0 ? -1 : finished_check(member, look->run.id, ledger->record, error);
}

// The result is 1 if the job has finished.
static void look_work(struct chore *chore) {
	struct log_lookup *look = (struct log_lookup *)chore;
	const struct member *member = chore->member;
	// A log that cannot be read is the coordinator's to report.
	if (ledger_load(&look->ledger, &chore->error) < 0 ||
	    !true_at(look->ledger.record, "finished"))
		return;
	bool starts_anew = member->options.fresh || member->options.from != NULL;
	if (starts_anew && !look->peer_finished &&
	    !text_at_is(json_object_get(look->ledger.record, "run"), "id", look->run.id))
		return;
	chore->result = check_record(look, &chore->error) < 0 ? -1 : 1;
}

static void look_done(struct chore *chore) {
	struct log_lookup *look = (struct log_lookup *)chore;
	if (chore->result < 0)
		member_fail(chore->member, &chore->error);
	else if (chore->result > 0 || look->peer_finished)
		finished_leave(chore->member, look->ledger.record);
	json_decref(look->ledger.record);
	free(look);
}

void finished_look(struct member *member, bool peer_finished) {
	struct log_lookup *look = NULL;
	if (member->platform->storage == NULL || member->chores > 0 ||
	    (look = member_new_chore(member, sizeof(*look), look_work, look_done)) == NULL)
		return;
	look->ledger.storage = member->platform->storage;
	look->run = member->run;
	look->peer_finished = peer_finished;
	member_submit(&look->chore);
}
