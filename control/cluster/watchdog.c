// Detects an operator that blocks its worker. The control thread then sends that worker's
// heartbeats, every node logs which task it is, and after worker.block-timeout the job fails.
#include "control/base/human.h"
#include "control/cluster/internal.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#define LOOK_INTERVAL_MAX (200 * MILLISECOND)
#define CLOSE_FRAME_INTERVAL (20 * MILLISECOND)
#define NOTICE_AFTER SECOND

// The content of the heartbeats that are sent for a blocked worker.
union stall_notice {
	struct {
		uint16_t stage;
		uint16_t task;
		uint32_t turn; // tells blockages apart; 0 while one is too short to log
	};
	uint64_t on_wire;
};

static uint64_t block_timeout(const struct controller *controller) {
	return controller_job(controller)->settings.block_timeout;
}

static uint64_t look_interval(const struct controller *controller) {
	uint64_t shortest =
		min_u64(controller_job(controller)->settings.network.failure_timeout,
	                block_timeout(controller));
	return min_u64(
		shortest / 8,
		controller->phase == CONTROLLER_LEAVING ? CLOSE_FRAME_INTERVAL : LOOK_INTERVAL_MAX);
}

// Logs each blockage once. Nodes learn of it from the blocked worker's heartbeats, and from a
// message that the first node passes on. Both are needed: heartbeats reach only the nodes that the
// worker has links to, and messages stop if a node's first worker is the blocked one.
static void announce(struct controller *controller, union stall_notice blocked, bool can_send) {
	const struct job *job = controller_job(controller);
	if (blocked.turn == 0 || blocked.stage >= job->stage_count ||
	    blocked.task >= job->stages[blocked.stage].info.parallelism)
		return;
	uint32_t *logged = &controller->attempt.watchdog
				    .logged_turns[task_number(job, blocked.stage, blocked.task)];
	if (*logged == blocked.turn)
		return;
	*logged = blocked.turn;
	const struct weir_stage *stage = &job->stages[blocked.stage];
	log_line(
		LOG_WARNING,
		"stage %s, task %u: the operator is blocking its worker on node %s, and no task of "
		"that worker can run; the job fails if this lasts %s (worker.block-timeout)",
		stage->info.name, blocked.task,
		node_name(controller, stage->places[blocked.task].node),
		human_duration(block_timeout(controller)).text);
	const struct message notice = {
		NOTICE_BLOCKED, .stats.task = {stage, blocked.task}, .turn = blocked.turn};
	for (uint32_t node = 0; can_send && node < job->node_count; node++)
		if ((node == 0) != (controller->node == 0))
			controller_send(controller, node, &notice);
}

void watchdog_take_notice(struct controller *controller, const struct message *notice) {
	const struct task_ref task = notice->stats.task;
	announce(
		controller,
		(union stall_notice){{task.stage->info.index, task.index, notice->turn}},
		controller->node == 0);
}

static void fail_job(struct controller *controller, const struct task *task, uint64_t stalled) {
	struct weir_error error;
	weir_fail(
		&error,
		"stage %s, task %u: the operator has blocked its worker for %s; what blocks "
		"belongs in a `run` operator, or else raise worker.block-timeout",
		task->handle.info.stage->info.name, task->handle.info.index,
		human_duration(stalled).text);
	if (controller->phase == CONTROLLER_LEAVING)
		controller_end(controller, CLOSE_FAILED, error.text);
	else
		controller_fail(controller, &error);
}

// Whether the job has ended, and the peers have had the time to hear of it.
static bool has_closed(const struct controller *controller) {
	return controller->phase == CONTROLLER_LEAVING &&
		controller->close_frame.reason != CLOSE_RETRY &&
		controller->now >= controller->attempt.leave_by;
}

static void
handle_stall(struct controller *controller, struct worker *worker, const struct stall *stall) {
	const struct task *task = &worker->tasks[turn_task(stall->turn)];
	bool overdue = stall->length >= min_u64(NOTICE_AFTER, block_timeout(controller) / 2);
	const union stall_notice blocked = {
		{task->handle.info.stage->info.index, task->handle.info.index,
	         overdue ? stall->turn >> 32 : 0}};
	bool is_job_task = turn_task(stall->turn) >= worker->control_task_count;
	if (is_job_task)
		announce(controller, blocked, worker->transport.config.queue != 0);
	if (is_job_task && stall->length >= block_timeout(controller))
		fail_job(controller, task, stall->length);
	if (!takeover_try(&worker->takeover, stall->turn, controller->platform->fence))
		return;
	transport_keep_alive(
		&worker->transport, is_job_task ? blocked.on_wire : 0, worker->orders.close_frame,
		controller->now);
	worker->takeover.state = is_job_task && overdue && has_closed(controller)
		? TAKEOVER_FINAL
		: TAKEOVER_RETURNED;
}

uint64_t watchdog_poll(struct controller *controller) {
	struct watchdog *watchdog = &controller->attempt.watchdog;
	const struct execution *execution = controller->attempt.execution;
	if (execution == NULL || watchdog->logged_turns == NULL ||
	    controller->phase < CONTROLLER_RUNNING)
		return NEVER;
	uint64_t interval = look_interval(controller);
	if (controller->now < watchdog->looked_at + interval)
		return watchdog->looked_at + interval;
	// If this thread was held up as well, say by a debugger, the operator is not to blame.
	uint64_t elapsed = min_u64(controller->now - watchdog->looked_at, 2 * interval);
	watchdog->looked_at = controller->now;
	for (uint32_t i = 0; i < execution->worker_count; i++) {
		struct worker *worker = execution->workers[i];
		struct stall *stall = &watchdog->stalls[i];
		uint64_t turn = worker->takeover.turn;
		if (takeover_is_final(&worker->takeover))
			continue;
		*stall = (struct stall){turn, turn == stall->turn ? stall->length + elapsed : 0};
		if (turn != 0 && stall->length > 0)
			handle_stall(controller, worker, stall);
	}
	struct link_cursor cursor = {0};
	for (const struct link *link; controller->phase == CONTROLLER_RUNNING &&
	     (link = execution_next_link(execution, &cursor)) != NULL;)
		announce(
			controller,
			(union stall_notice){.on_wire = counter_get(&link->report.stall_notice)},
			controller->node == 0);
	return controller->now + look_interval(controller);
}

bool watchdog_all_halted(const struct controller *controller) {
	const struct execution *execution = controller->attempt.execution;
	for (uint32_t i = 0; execution != NULL && i < execution->worker_count; i++)
		if (!execution->workers[i]->halted &&
		    !takeover_is_final(&execution->workers[i]->takeover))
			return false;
	return true;
}

bool watchdog_abandon(const struct watchdog *watchdog, const struct execution *execution) {
	bool any = false;
	for (uint32_t i = 0; execution != NULL && i < execution->worker_count; i++)
		any |= takeover_is_final(&execution->workers[i]->takeover);
	for (uint32_t i = 0; any && i < execution->worker_count; i++) {
		struct worker *worker = execution->workers[i];
		for (uint32_t at = worker->control_task_count; at < worker->task_count; at++)
			if (takeover_is_final(&worker->takeover) &&
			    at == turn_task(watchdog->stalls[i].turn))
				stage_abandon(worker->tasks[at].handle.info.stage);
			else
				task_close(&worker->tasks[at]);
	}
	return any;
}
