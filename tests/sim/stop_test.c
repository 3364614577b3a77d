// Stops at moments that real processes cannot be made to hit.
#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "tests/sim/sim.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>

#define SLOW_JOB(delay) \
	"{name: a, op: numbers, records: 50000}, {name: b, op: throttle, from: a, " \
	"exchange: hash, delay: " delay "}, {name: c, op: collect, from: b}"

static struct sim *start(const char *stages, const char *settings) {
	workload_reset();
	struct sim *sim = sim_new(sim_calm(1), 2, 1, stages, settings, NULL);
	sim_start_all(sim);
	return sim;
}

static void stop_node(struct sim *sim, uint32_t node) {
	sim->nodes[node].controller->now = sim->now;
	controller_stop(sim->nodes[node].controller);
	sim_schedule(&sim->nodes[node].control, 0);
}

static void
expect_end(struct sim *sim, uint64_t within, enum close_reason reason, const char *text) {
	cr_assert(sim_run(sim, within));
	for (uint32_t node = 0; node < sim->job->node_count; node++) {
		const struct controller *controller = sim->nodes[node].controller;
		cr_assert(controller->close_frame.reason == reason, "%s", controller->outcome.text);
		cr_assert(
			strstr(controller->outcome.text, text) != NULL, "%s",
			controller->outcome.text);
	}
}

static uint64_t saved_in_flight(const struct sim *sim) {
	const struct checkpoint_stats *last =
		history_last_completed(&sim->nodes[0].controller->history);
	return last != NULL ? last->in_flight_bytes : 0;
}

Test(stop, saves_nothing_in_flight_whatever_the_mode) {
	struct sim *sim =
		start(SLOW_JOB("100us"),
	              "checkpoint.dir: dir, checkpoint.mode: unaligned, checkpoint.interval: 50ms");
	sim_run(sim, 200 * MILLISECOND);
	cr_assert_gt(saved_in_flight(sim), 0);
	stop_node(sim, 1);
	expect_end(sim, SECOND, CLOSE_STOPPED, "stopped at checkpoint");
	cr_assert_eq(saved_in_flight(sim), 0);
	sim_free(sim);
}

Test(stop, overtakes_a_stalled_stage_and_says_so) {
	struct sim *sim =
		start(SLOW_JOB("1h"), "checkpoint.dir: dir, checkpoint.tolerable-failures: 0");
	sim_run(sim, 200 * MILLISECOND);
	stop_node(sim, 1);
	cr_assert(!sim_run(sim, 4 * SECOND));
	expect_end(sim, 2 * SECOND, CLOSE_STOPPED, "holds records in flight");
	cr_assert_gt(saved_in_flight(sim), 0);
	sim_free(sim);
}

static void restart_and_expect(struct sim *sim, bool committed) {
	for (uint32_t node = 0; node < 2; node++)
		sim_kill(sim, node);
	sim_start_all(sim);
	sim_run(sim, 20 * MILLISECOND);
	for (uint32_t node = 0; node < 2; node++) {
		const struct weir_run *run = sim_task(sim, 2, node)->handle.info.run;
		cr_assert_gt(run->restored, 0);
		cr_assert_eq(run->committed, committed);
	}
}

Test(stop, tells_restored_tasks_of_its_commit_until_the_next_checkpoint) {
	struct sim *sim =
		start(SLOW_JOB("100us"), "checkpoint.dir: dir, checkpoint.interval: 50ms");
	sim_run(sim, 200 * MILLISECOND);
	stop_node(sim, 1);
	expect_end(sim, SECOND, CLOSE_STOPPED, "stopped at checkpoint");
	restart_and_expect(sim, true);
	restart_and_expect(sim, true);
	sim_run(sim, 300 * MILLISECOND);
	restart_and_expect(sim, false);
	sim_free(sim);
}

static uint32_t committed_records(uint32_t count) {
	uint32_t committed = 0;
	for (uint32_t number = 0; number < count; number++)
		committed += workload_records(1, number);
	return committed;
}

// Stops a short job at each moment, on either node. The job must report success exactly if its
// output is committed.
Test(stop, without_checkpoints_commits_all_or_nothing) {
	uint32_t failed = 0;
	uint32_t too_late = 0;
	bool over = false;
	for (uint64_t moment = 1; !over; moment++) {
		struct sim *sim =
			start("{name: a, op: numbers, records: 100}, {name: b, op: collect, from: "
		              "a, exchange: hash}",
		              "");
		over = sim_run(sim, moment * 4 * MICROSECOND);
		if (!over)
			stop_node(sim, moment % 2);
		sim_run(sim, 2 * SECOND);
		bool finished =
			sim->nodes[moment % 2].controller->close_frame.reason == CLOSE_FINISHED;
		cr_assert_eq(sim->nodes[moment % 2].controller->phase, CONTROLLER_OVER);
		cr_assert_eq(committed_records(100), finished ? 100 : 0, "at %lu", moment);
		failed += !finished;
		too_late += finished && !over;
		sim_free(sim);
	}
	cr_assert(failed > 0 && too_late > 0);
}
