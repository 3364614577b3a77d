// Notices an operator that does not give its worker back. It keeps the worker's links alive in its
// stead, has every node name the task, and after worker.block-timeout fails the job without it.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/cluster/internal.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdio.h>

#define LOOK_INTERVAL_MAX (200 * MILLISECOND)
#define FAREWELL_INTERVAL (20 * MILLISECOND)
#define NOTICE_AFTER SECOND

static uint64_t block_timeout(const struct member *member) {
	return member_job(member)->settings.block_timeout;
}

static uint64_t look_interval(const struct member *member) {
	uint64_t shortest = min_u64(
		member_job(member)->settings.network.failure_timeout, block_timeout(member));
	return min_u64(
		shortest / 8,
		member->phase == MEMBER_LEAVING ? FAREWELL_INTERVAL : LOOK_INTERVAL_MAX);
}

// Logs each blockage once, and has the first node pass it on to all. A blocked worker has links
// only to some nodes, and the mail between nodes needs their first workers.
static void tell(struct member *member, struct wire_blocked blocked, bool has_mail) {
	const struct job *job = member_job(member);
	struct watchdog *watchdog = &member->attempt.watchdog;
	char key[16];
	snprintf(key, sizeof(key), "%u/%u", blocked.stage, blocked.task);
	if (blocked.turn == 0 || integer_at(watchdog->told, key) == blocked.turn ||
	    blocked.stage >= job->stage_count ||
	    blocked.task >= job->stages[blocked.stage].info.parallelism)
		return;
	if (watchdog->told == NULL)
		watchdog->told = json_object();
	set_integer(watchdog->told, key, blocked.turn);
	const struct weir_stage *stage = &job->stages[blocked.stage];
	log_line(
		LOG_WARNING,
		"stage %s, task %u: the operator is blocking its worker on node %s, and no task of "
		"that worker can run; the job fails if this lasts %s (worker.block-timeout)",
		stage->info.name, blocked.task, node_name(member, stage->places[blocked.task].node),
		human_duration(block_timeout(member)).text);
	for (uint32_t node = 0; has_mail && node < job->node_count; node++)
		if ((node == 0) != (member->node == 0))
			member_send(
				member, node,
				json_pack(
					"{s{sisisI}}", "blocked", "stage", blocked.stage, "task",
					blocked.task, "turn", (json_int_t)blocked.turn));
}

void watchdog_hear(struct member *member, const json_t *news) {
	tell(member,
	     (struct wire_blocked){
		     integer_at(news, "stage"), integer_at(news, "task"), integer_at(news, "turn")},
	     member->node == 0);
}

static void fail_job(struct member *member, const struct weir_task *task, uint64_t stalled) {
	struct weir_error error;
	weir_fail(
		&error,
		"stage %s, task %u: the operator has blocked its worker for %s; what blocks "
		"belongs in a `run` operator, or else raise worker.block-timeout",
		task->info.stage->info.name, task->info.index, human_duration(stalled).text);
	if (member->phase == MEMBER_LEAVING)
		member_end(member, CLOSE_FAILED, error.text);
	else
		member_fail(member, &error);
}

// Whether the job has ended, and the peers have had the time to hear of it.
static bool has_parted(const struct member *member) {
	return member->phase == MEMBER_LEAVING && member->farewell.reason != CLOSE_RETRY &&
		member->now >= member->attempt.leave_by;
}

static void stand_in(struct member *member, struct worker *worker, const struct stall *stall) {
	const struct weir_task *task = &worker->tasks[turn_task(stall->turn)];
	bool overdue = stall->length >= min_u64(NOTICE_AFTER, block_timeout(member) / 2);
	const struct wire_blocked blocked = {
		task->info.stage->info.index, task->info.index, overdue ? stall->turn >> 32 : 0};
	bool is_jobs = turn_task(stall->turn) >= worker->mail_count;
	if (is_jobs)
		tell(member, blocked, worker->hub.config.worker != 0);
	if (is_jobs && stall->length >= block_timeout(member))
		fail_job(member, task, stall->length);
	if (!loan_take(&worker->loan, stall->turn, member->platform->fence))
		return;
	hub_stand_in(
		&worker->hub, is_jobs ? &blocked : &(struct wire_blocked){0},
		worker->orders.farewell, member->now);
	worker->loan.state = is_jobs && overdue && has_parted(member) ? LOAN_KEPT : LOAN_RETURNED;
}

uint64_t watchdog_poll(struct member *member) {
	struct watchdog *watchdog = &member->attempt.watchdog;
	const struct crew *crew = member->attempt.crew;
	if (crew == NULL || member->phase < MEMBER_RUNNING)
		return NEVER;
	uint64_t interval = look_interval(member);
	if (member->now < watchdog->looked_at + interval)
		return watchdog->looked_at + interval;
	// If this thread was held up as well, say by a debugger, the operator is not to blame.
	uint64_t elapsed = min_u64(member->now - watchdog->looked_at, 2 * interval);
	watchdog->looked_at = member->now;
	for (uint32_t i = 0; i < crew->worker_count; i++) {
		struct worker *worker = crew->workers[i];
		struct stall *stall = &watchdog->stalls[i];
		uint64_t turn = worker->loan.turn;
		if (loan_is_kept(&worker->loan))
			continue;
		*stall = (struct stall){turn, turn == stall->turn ? stall->length + elapsed : 0};
		if (turn != 0 && stall->length > 0)
			stand_in(member, worker, stall);
	}
	struct link_cursor cursor = {0};
	for (const struct link *link;
	     member->phase == MEMBER_RUNNING && (link = crew_next_link(crew, &cursor)) != NULL;)
		tell(member, link->report.blocked, member->node == 0);
	return member->now + look_interval(member);
}

bool watchdog_all_halted(const struct member *member) {
	const struct crew *crew = member->attempt.crew;
	for (uint32_t i = 0; crew != NULL && i < crew->worker_count; i++)
		if (!crew->workers[i]->halted && !loan_is_kept(&crew->workers[i]->loan))
			return false;
	return true;
}

bool watchdog_abandon(const struct watchdog *watchdog, const struct crew *crew) {
	bool any = false;
	for (uint32_t i = 0; crew != NULL && i < crew->worker_count; i++)
		any |= loan_is_kept(&crew->workers[i]->loan);
	for (uint32_t i = 0; any && i < crew->worker_count; i++) {
		struct worker *worker = crew->workers[i];
		for (uint32_t at = worker->mail_count; at < worker->task_count; at++)
			if (loan_is_kept(&worker->loan) &&
			    at == turn_task(watchdog->stalls[i].turn))
				stage_abandon(worker->tasks[at].info.stage);
			else
				task_close(&worker->tasks[at]);
	}
	return any;
}
