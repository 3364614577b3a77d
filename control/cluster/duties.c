// A node's side of the coordinator's orders, and its reports back.
#include "control/base/json.h"
#include "control/checkpoint/ledger.h"
#include "control/checkpoint/match.h"
#include "control/checkpoint/restore.h"
#include "control/cluster/coordinator.h"
#include "control/metrics/monitor.h"
#include "control/metrics/sample.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdlib.h>

struct order_chore {
	struct chore chore;
	json_t *order;
};

static int task_error(const struct weir_task *task, struct weir_error *error) {
	*error = task->error;
	if (error->fault == 0)
		weir_fail(error, "the operator failed and gave no reason");
	if (error->fault == WEIR_REJECTED) // those name their place in the job file
		return -1;
	return error_prefix(
		error, "stage %s, task %u", task->info.stage->info.name, task->info.index);
}

// Every link's probe has just tested whether its frames land on their worker's queue.
static void report_steering(const struct crew *crew) {
	uint64_t strays = 0;
	for (uint32_t i = 0; i < crew->worker_count; i++)
		strays += counter_get(&crew->hubs[i]->handed_off);
	if (strays > 0)
		log_line(
			LOG_NOTE,
			"steering test: frames reach other workers' queues, and are handed over at "
			"the cost of a copy");
	else if (crew->worker_count > 1 && crew->hubs[0]->config.port != NULL)
		log_line(LOG_DETAIL, "steering test: every frame reached its worker's own queue");
}

void duties_join(struct member *member) {
	if (member->run.epoch == 0)
		report_steering(member->attempt.crew);
	member->phase = MEMBER_JOINED;
	member_send(
		member, 0,
		json_pack(
			"{sssoss}", "report", "ready", "facts",
			facts_of_node(member_job(member), member->node), "run", member->run.id));
}

static int open_tasks(const struct member *member, json_t *order, struct weir_error *error) {
	struct storage *storage = member->platform->storage;
	struct crew *crew = member->attempt.crew;
	json_t *manifest = json_object_get(order, "checkpoint");
	if (storage != NULL &&
	    ledger_check_shared(
		    storage, integer_at(order, "slot"), text_at(order, "token"), error) < 0)
		return -1;
	if (json_is_object(manifest) &&
	    (match_checkpoint(member_job(member), member->node, storage, manifest, error) < 0 ||
	     restore_crew(crew, storage, manifest, error) < 0))
		return -1;
	for (uint32_t i = 0; i < crew->task_count; i++)
		if (task_open(crew->tasks[i]) < 0)
			return task_error(crew->tasks[i], error);
	return 0;
}

static void open_work(struct chore *chore) {
	chore->result =
		open_tasks(chore->member, ((struct order_chore *)chore)->order, &chore->error);
}

static void succeed_work(struct chore *chore) {
	const struct member *member = chore->member;
	const struct job *job = member_job(member);
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++)
		if (chore->result == 0 && stage_runs_on(stage, member->node) &&
		    STAGE_CALL(stage, succeed, &chore->error, &member->run) < 0)
			chore->result = error_prefix(&chore->error, "stage %s", stage->info.name);
}

static void order_done(struct chore *chore) {
	struct member *member = chore->member;
	if (chore->result < 0) {
		member_fail(member, &chore->error);
	} else if (member->phase < MEMBER_LEAVING) {
		member->attempt.succeeded = chore->work == succeed_work;
		member_send(member, 0, json_pack("{ss}", "report", "step"));
	}
	json_decref(((struct order_chore *)chore)->order);
	free(chore);
}

static void carry_out(struct member *member, void (*work)(struct chore *), json_t *order) {
	struct order_chore *chore = member_new_chore(member, sizeof(*chore), work, order_done);
	if (chore == NULL)
		return;
	chore->order = json_incref(order);
	member_submit(&chore->chore);
}

static void order_workers(struct member *member, const char *type, const json_t *order) {
	struct attempt *attempt = &member->attempt;
	uint32_t checkpoint = integer_at(order, "checkpoint");
	for (uint32_t i = 0; i < attempt->crew->worker_count; i++) {
		struct worker_orders *orders = &attempt->crew->workers[i]->orders;
		if (strcmp(type, "start") == 0) {
			orders->start = true;
			member->phase = MEMBER_RUNNING;
			attempt->started_at = member->now;
		} else if (strcmp(type, "trigger") == 0) {
			orders->trigger = (uint64_t)checkpoint << 8 |
				integer_at(order, "kind") % BARRIER_KINDS;
			attempt->triggered = checkpoint;
			attempt->triggered_at = member->now;
		} else if (strcmp(type, "abort") == 0) {
			orders->aborted = attempt->aborted = checkpoint;
		} else if (strcmp(type, "commit") == 0) {
			orders->committed = attempt->committing = checkpoint;
		}
	}
	crew_ring(attempt->crew);
}

void duties_take_order(struct member *member, const char *type, json_t *message) {
	if (strcmp(type, "open") == 0) {
		member->run = (struct weir_run){
			.epoch = integer_at(message, "epoch"),
			.restored = integer_at(json_object_get(message, "checkpoint"), "id")};
		snprintf(member->run.id, sizeof(member->run.id), "%s", text_at(message, "run"));
		member->attempt.crew->run = member->run;
		writes_resume(member, json_object_get(message, "checkpoint"));
		carry_out(member, open_work, message);
	} else if (strcmp(type, "succeed") == 0) {
		carry_out(member, succeed_work, message);
	} else if (strcmp(type, "channels") == 0) {
		monitor_give_channels(member);
	} else if (strcmp(type, "reply") == 0) {
		member->options.reply(
			member->options.context, integer_at(message, "id"),
			json_object_get(message, "body"));
	} else {
		order_workers(member, type, message);
	}
	if (strcmp(type, "commit") == 0)
		writes_confirm(member, integer_at(message, "checkpoint"));
}

static void send_sample(struct member *member) {
	struct attempt *attempt = &member->attempt;
	json_t *sample = sample_crew(attempt->crew, attempt->started_at, member->now);
	set_integer(sample, "writes", attempt->writes);
	if (member->options.about != NULL)
		json_object_set(sample, "about", member->options.about);
	attempt->sample_at = member->now + member->monitor->roster->interval;
	member_send(member, 0, json_pack("{ssso}", "report", "sample", "sample", sample));
}

static void report_if_done(struct member *member) {
	const struct crew *crew = member->attempt.crew;
	for (uint32_t i = 0; i < crew->task_count; i++)
		if (!crew->tasks[i]->finished)
			return;
	// By stage, WEIR_TALLIES each.
	uint64_t sums[STAGES_MAX * WEIR_TALLIES] = {0};
	for (uint32_t i = 0; i < crew->task_count; i++)
		for (uint32_t tally = 0; tally < WEIR_TALLIES; tally++)
			sums[crew->tasks[i]->info.stage->info.index * WEIR_TALLIES + tally] +=
				crew->tasks[i]->tallies[tally];
	json_t *tallies = json_array();
	for (uint32_t i = 0; i < member_job(member)->stage_count * WEIR_TALLIES; i++)
		json_array_append_new(tallies, json_integer((json_int_t)sums[i]));
	member->attempt.done = true;
	send_sample(member);
	member_send(member, 0, json_pack("{ssso}", "report", "done", "tallies", tallies));
}

static void report_if_committed(struct member *member) {
	struct attempt *attempt = &member->attempt;
	for (uint32_t i = 0; i < attempt->crew->task_count; i++)
		if (atomic_load(&attempt->crew->tasks[i]->counters.committed) < attempt->committing)
			return;
	member_send(
		member, 0,
		json_pack("{sssi}", "report", "committed", "checkpoint", attempt->committing));
	attempt->committing = 0;
}

static void report_if_awaited(struct member *member) {
	struct attempt *attempt = &member->attempt;
	uint32_t latest = attempt->awaited;
	for (uint32_t i = 0; i < attempt->crew->task_count; i++)
		latest = max_u64(
			latest, counter_get(&attempt->crew->tasks[i]->counters.awaited_commit));
	if (latest > attempt->awaited)
		member_send(
			member, 0, json_pack("{sssi}", "report", "awaited", "checkpoint", latest));
	attempt->awaited = latest;
}

uint64_t duties_poll(struct member *member) {
	struct attempt *attempt = &member->attempt;
	for (uint32_t i = 0; i < attempt->crew->worker_count; i++) {
		const struct weir_task *failed = attempt->crew->workers[i]->failed;
		struct weir_error error;
		if (failed != NULL && task_error(failed, &error) < 0)
			member_fail(member, &error);
	}
	if (member->phase != MEMBER_RUNNING)
		return NEVER;
	writes_poll(member);
	if (!attempt->done)
		report_if_done(member);
	report_if_awaited(member);
	if (attempt->committing != 0)
		report_if_committed(member);
	if (member->now >= attempt->sample_at)
		send_sample(member);
	return min_u64(attempt->sample_at, monitor_poll(member));
}

struct look_chore {
	struct chore chore;
	char run[17];
	struct ledger ledger;
};

static void look_work(struct chore *chore) {
	struct look_chore *look = (struct look_chore *)chore;
	const struct member *member = chore->member;
	// A log that cannot be read is the coordinator's to report.
	if (ledger_load(&look->ledger, &chore->error) < 0 ||
	    !true_at(look->ledger.record, "finished"))
		return;
	bool starts_anew = member->options.fresh || member->options.from != NULL;
	if (starts_anew &&
	    !text_at_is(json_object_get(look->ledger.record, "run"), "id", look->run))
		return;
	chore->result =
		match_checkpoint(
			member_job(member), member->node, look->ledger.storage,
			json_object_get(look->ledger.record, "checkpoint"), &chore->error) < 0
		? -1
		: 1;
}

static void look_done(struct chore *chore) {
	struct look_chore *look = (struct look_chore *)chore;
	if (chore->result < 0)
		member_fail(chore->member, &chore->error);
	else if (chore->result > 0)
		coordinator_found_finished(chore->member, look->ledger.record);
	json_decref(look->ledger.record);
	free(look);
}

void duties_look_for_finish(struct member *member) {
	struct look_chore *look = NULL;
	if (member->platform->storage == NULL || member->chores > 0 ||
	    (look = member_new_chore(member, sizeof(*look), look_work, look_done)) == NULL)
		return;
	look->ledger.storage = member->platform->storage;
	memcpy(look->run, member->run.id, sizeof(look->run));
	member_submit(&look->chore);
}
