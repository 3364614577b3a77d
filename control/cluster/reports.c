// What a node tells the coordinator of its tasks. Workers send nothing: this reads their counters.
#include "control/base/json.h"
#include "control/checkpoint/match.h"
#include "control/cluster/internal.h"
#include "control/metrics/monitor.h"
#include "control/metrics/sample.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

int reports_task_error(const struct weir_task *task, struct weir_error *error) {
	*error = task->error;
	if (error->fault == 0)
		weir_fail(error, "the operator failed and gave no reason");
	if (error->fault == WEIR_REJECTED) // those name their place in the job file
		return -1;
	return error_prefix(
		error, "stage %s, task %u", task->info.stage->info.name, task->info.index);
}

// Every link's probe has just tested whether its frames land on their worker's queue.
static void log_steering(const struct crew *crew) {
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

void reports_ready(struct member *member) {
	if (member->run.epoch == 0)
		log_steering(member->attempt.crew);
	member->phase = MEMBER_JOINED;
	member_send(
		member, 0,
		json_pack(
			"{sssoss}", "report", "ready", "facts",
			facts_of_node(member_job(member), member->node), "run", member->run.id));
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

uint64_t reports_poll(struct member *member) {
	struct attempt *attempt = &member->attempt;
	for (uint32_t i = 0; i < attempt->crew->worker_count; i++) {
		const struct weir_task *failed = attempt->crew->workers[i]->failed;
		struct weir_error error;
		if (failed != NULL && reports_task_error(failed, &error) < 0)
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
