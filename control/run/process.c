#include "control/run/process.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/job/key_file.h"
#include "control/run/chores.h"
#include "control/run/desk.h"
#include "control/run/lcore.h"
#include "control/run/outlook.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/host/clock.h"
#include "drivers/host/gauges.h"
#include "drivers/state/rocksdb.h"

#include "control/checkpoint/ledger.h"
#include <limits.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// A job that has ended does not wait longer than this for storage that hangs.
#define CHORE_PATIENCE (3 * SECOND)

struct process {
	struct platform platform;
	struct world world;
	struct alarm alarm;
	struct lcore lcores[NODE_WORKERS_MAX];
	struct worker_seat seats[NODE_WORKERS_MAX];
	uint32_t worker_count;
	struct plan *plan;
	struct host *host;
	struct chore_pool chores;
	struct desk desk;
	struct outlook outlook;
	json_t *nic_counters;
	uint64_t nic_counters_due;
	struct rocksdb_maker disks;
	struct member *member;
	uint8_t key[KEY_FILE_KEY_SIZE];
};

static uint64_t read_clock(struct world *world) {
	(void)world;
	return clock_now();
}

static uint64_t read_wall_clock(struct world *world) {
	(void)world;
	return clock_read(CLOCK_REALTIME);
}

static void draw_random(struct world *world, void *bytes, size_t size) {
	(void)world;
	arc4random_buf(bytes, size);
}

static void fence_all_threads(void) {
	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static void start_workers(struct platform *platform, struct worker *const *workers) {
	struct process *process = (struct process *)platform;
	for (uint32_t i = 0; i < process->worker_count; i++) {
		process->lcores[i].worker = workers[i];
		process->lcores[i].stop = false;
		host_launch(process->host, i, lcore_main, &process->lcores[i]);
	}
}

static void stop_workers(struct platform *platform) {
	struct process *process = (struct process *)platform;
	for (uint32_t i = 0; i < process->worker_count; i++) {
		process->lcores[i].stop = true;
		bell_ring(&process->lcores[i].alarm.bell);
		if (loan_is_kept(&process->lcores[i].worker->loan))
			host_forsake(process->host, i);
	}
	host_join(process->host);
}

static void submit(struct platform *platform, struct chore *chore) {
	chore_pool_submit(&((struct process *)platform)->chores, chore);
}

static const char *trouble(struct platform *platform, uint32_t node) {
	return host_trouble(((struct process *)platform)->host, node);
}

static uint64_t preempted(struct platform *platform, uint32_t worker) {
	return thread_preempted(((struct process *)platform)->lcores[worker].thread);
}

static void add_counter(void *counters, const char *name, uint64_t value) {
	set_integer(counters, name, value);
}

// Some drivers ask the firmware, which is slow.
static json_t *read_nic_counters(struct platform *platform) {
	struct process *process = (struct process *)platform;
	if (process->member->now >= process->nic_counters_due) {
		process->nic_counters_due = process->member->now + SECOND;
		json_replace(&process->nic_counters, json_object());
		nic_counters(add_counter, process->nic_counters);
	}
	return json_incref(process->nic_counters);
}

static void answer_client(void *context, uint64_t id, const json_t *answer) {
	desk_answer(&((struct process *)context)->desk, id, answer);
}

static void take_request(void *context, uint64_t id, json_t *request) {
	member_request(((struct process *)context)->member, id, request);
}

static int seat_workers(struct process *process, uint32_t node, struct weir_error *error) {
	const struct job *job = process->plan->job;
	struct host_request request = plan_host_request(process->plan, node);
	if ((process->host = host_open(&request, error)) == NULL)
		return -1;
	for (uint32_t i = 0; i < job->nodes[node].worker_count; i++) {
		struct lcore *lcore = &process->lcores[process->worker_count++];
		lcore->never_sleeps = job->settings.idle == IDLE_SPIN;
		process->seats[i] = (struct worker_seat){
			host_pool(process->host, i), host_queue(process->host, i),
			&lcore->alarm.bell};
		if (alarm_init(&lcore->alarm, error) < 0)
			return -1;
	}
	return 0;
}

static int
set_up(struct process *process, const struct job *job, uint32_t node, struct member_options options,
       struct weir_error *error) {
	const char *key_file = job->settings.security.key_file;
	struct platform *platform = &process->platform;
	process->world = (struct world){read_clock, draw_random, read_wall_clock};
	*platform = (struct platform){
		&process->world,
		&process->alarm.bell,
		process->seats,
		.key = key_file != NULL ? process->key : NULL,
		.start = start_workers,
		.stop = stop_workers,
		.submit = submit,
		.trouble = trouble,
		.preempted = preempted,
		.nic_counters = read_nic_counters,
		.fence = fence_all_threads};
	rocksdb_maker_init(&process->disks, job->settings.state.dir);
	platform->disks = &process->disks.maker;
	options.reply = answer_client;
	options.context = process;
	if ((key_file != NULL && key_file_read(key_file, process->key, error) < 0) ||
	    (job->settings.checkpoint.dir != NULL &&
	     (platform->storage = ledger_storage_open(job, error)) == NULL) ||
	    (process->plan = plan_new(job, error)) == NULL ||
	    alarm_init(&process->alarm, error) < 0 ||
	    desk_open(&process->desk, job, node, error) < 0 ||
	    seat_workers(process, node, error) < 0 ||
	    chore_pool_start(&process->chores, platform, error) < 0)
		return -1;
	process->member = member_new(process->plan, node, platform, &options, error);
	return process->member != NULL ? 0 : -1;
}

static void obey_switch(struct member *member, const struct stop_switch *stop) {
	uint32_t presses = stop->presses; // read first: the lost node is set before it
	uint32_t lost = stop->lost_node - 1;
	if (lost < member_job(member)->node_count) {
		member_leave(
			member, CLOSE_FAILED,
			"node %s has failed, so the nodes that were started with it end too",
			node_name(member, lost));
		return;
	}
	if (presses > 0 && !member->stop_wanted)
		member_stop(member);
	if (presses > 1)
		member_leave(member, CLOSE_FAILED, "stopped without a last checkpoint");
}

// When to stop waiting for chores.
static uint64_t patience_ends(const struct member *member) {
	return member_awaits_only_chores(member) ? member->attempt.leave_by + CHORE_PATIENCE
						 : NEVER;
}

static void control_loop(struct process *process, const struct process_options *options) {
	struct member *member = process->member;
	struct pollfd fds[1 + DESK_FDS] = {0};
	for (;;) {
		bell_answer(&process->alarm.bell);
		uint64_t now = member->now = clock_now();
		desk_serve(&process->desk, fds + 1, take_request, process);
		obey_switch(member, options->stop);
		outlook_update(&process->outlook, member);
		uint64_t due = min_u64(member_step(member, now), host_maintain(process->host, now));
		outlook_update(&process->outlook, member);
		if (now >= patience_ends(member))
			member->phase = MEMBER_OVER;
		enum member_phase phase = member->phase;
		if (options->observe != NULL)
			due = min_u64(due, options->observe(options->context, member));
		if (phase == MEMBER_OVER)
			return;
		due = member->phase != phase ? now : min_u64(due, patience_ends(member));
		desk_watch(&process->desk, fds + 1);
		alarm_wait(
			&process->alarm, fds, COUNT_OF(fds),
			due == NEVER ? NEVER : due - min_u64(due, clock_now()));
	}
}

static int outcome(const struct member *member, struct weir_error *error) {
	if (member->farewell.reason != CLOSE_FINISHED && member->farewell.reason != CLOSE_STOPPED) {
		*error = member->outcome;
		return -1;
	}
	if (member->outcome.text[0] != '\0')
		log_line(LOG_NOTE, "%s", member->outcome.text);
	return 0;
}

// Closes the tasks. False if some thread was left behind, which may still use all of the process.
static bool wind_up(struct process *process, const struct job *job) {
	if (process->member != NULL && process->member->chores > 0) {
		if (process->member->attempt.crew != NULL)
			stop_workers(&process->platform);
		for (uint32_t i = 0; i < job->stage_count; i++)
			stage_abandon(&job->stages[i]);
		return false;
	}
	member_free(process->member);
	chore_pool_stop(&process->chores);
	return !job_is_abandoned(job);
}

static void tear_down(struct process *process) {
	if (process->host != NULL)
		host_close(process->host);
	for (uint32_t i = 0; i < process->worker_count; i++)
		alarm_free(&process->lcores[i].alarm);
	alarm_free(&process->alarm);
	if (process->platform.storage != NULL)
		process->platform.storage->ops->free(process->platform.storage);
	json_decref(process->nic_counters);
	plan_free(process->plan);
	explicit_bzero(process->key, sizeof(process->key));
}

int process_run(
	const struct job *job, uint32_t node, const struct process_options *options,
	struct weir_error *error) {
	struct process *process = aligned_alloc(_Alignof(struct process), sizeof(*process));
	if (process == NULL)
		return error_no_memory(error);
	memset(process, 0, sizeof(*process));
	int result = set_up(process, job, node, options->member, error);
	bool stopped = false;
	if (result == 0) {
		if (options->describe != NULL)
			process->member->options.about = options->describe(job, process->host);
		options->stop->bell = &process->alarm.bell;
		outlook_open(&process->outlook, process->member);
		control_loop(process, options);
		outlook_close(&process->outlook);
		options->stop->bell = NULL;
		while (options->stop->ringing > 0)
			sched_yield();
		result = outcome(process->member, error);
		// Without checkpoints, a stop can only make the job fail.
		stopped = process->member->stop_wanted && process->platform.storage == NULL;
	}
	json_t *last_word = json_pack(
		"{so}", result == 0 || stopped ? "ended" : "error",
		json_from_text(result == 0 ? process->member->outcome.text : error->text));
	bool abandoned = !wind_up(process, job);
	if (options->ended != NULL)
		options->ended(options->context, result);
	if (abandoned)
		host_abandon(process->host);
	else
		tear_down(process);
	rocksdb_maker_close(&process->disks);
	desk_close(&process->desk, last_word);
	json_decref(last_word);
	if (!abandoned)
		free(process);
	return result;
}
