// A sink with little room, which calls weir_await_commit. It is the `collect` operator behind a
// real endpoint, with an actor for its thread.
#include "tests/sim/faults.h"
#include "tests/sim/program.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>

#define SEEDS 18
#define FAULTS 8
#define RECORDS 12000
#define ROOM 200
#define SINK 2
#define SINK_TASKS 2
#define POLL_INTERVAL (200 * MICROSECOND)

static const char *const modes[] = {"aligned", "unaligned", "auto"};

static struct sim *start(uint64_t seed, const char *mode) {
	char stages[256];
	char settings[256];
	snprintf(
		stages, sizeof(stages),
		"{name: a, op: numbers, records: %u}, {name: b, op: throttle, from: a, delay: "
		"10us}, "
		"{name: c, op: to-program, from: b, exchange: rebalance, parallelism: %u}",
		RECORDS, SINK_TASKS);
	snprintf(
		settings, sizeof(settings),
		"checkpoint.dir: dir, checkpoint.mode: %s, checkpoint.aligned-timeout: 1ms, "
		"checkpoint.tolerable-failures: 1000, network.failure-timeout: 200ms, "
		"buffers.floating: 2, debloat.target: 2ms",
		mode);
	workload_reset();
	return sim_new(sim_calm(seed), 2, 1, stages, settings, NULL);
}

static void check_and_free(struct sim *sim, struct program *program) {
	for (uint32_t number = 0; number < RECORDS; number++)
		if (workload_records(SINK, number) != 1)
			cr_assert_fail(
				"seed %lu: record %u was committed %lu times", sim->config.seed,
				number, workload_records(SINK, number));
	program_free(program, sim);
}

// Storage is so slow that the whole input would arrive during two checkpoints.
Test(await_commit, brings_checkpoints_and_holds_records_back) {
	for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
		struct sim *sim = start(1, modes[mode]);
		struct program *program = program_start(sim, POLL_INTERVAL, ROOM);
		const struct program_thread *sinks = program->threads;
		sim->config.weather.storage_delay = 40 * MILLISECOND;
		sim_start_all(sim);
		sim_finish(sim, 30 * SECOND);
		for (uint32_t i = 0; i < SINK_TASKS; i++) {
			cr_assert_lt(
				sinks[i].most_held, 5 * ROOM, "%s: %u", modes[mode],
				sinks[i].most_held);
			cr_assert_leq(sinks[i].commits, 2 * RECORDS / ROOM, "%s", modes[mode]);
		}
		check_and_free(sim, program);
	}
}

// Checkpoints come by the clock, so the sink has not asked to be left alone when a barrier is sent.
Test(await_commit, a_pause_at_a_barrier_lets_no_record_through) {
	struct sim *sim = start(1, "unaligned, checkpoint.interval: 5ms");
	struct program *program = program_start(sim, POLL_INTERVAL, RECORDS);
	for (uint32_t i = 0; i < SINK_TASKS; i++)
		program->threads[i].pauses = true;
	sim_start_all(sim);
	sim_finish(sim, 30 * SECOND);
	for (uint32_t i = 0; i < SINK_TASKS; i++) {
		cr_assert_gt(program->threads[i].commits, 3);
		cr_assert_eq(program->threads[i].taken_in_pause, 0);
	}
	check_and_free(sim, program);
}

Test(await_commit, never_stalls_a_job_through_faults) {
	uint64_t first = from_environment("SIM_FIRST", 1);
	for (uint64_t seed = first; seed < first + from_environment("SIM_SEEDS", SEEDS); seed++) {
		struct sim *sim = start(seed, modes[seed % COUNT_OF(modes)]);
		struct program *program = program_start(sim, POLL_INTERVAL, ROOM);
		for (int fault = 0; fault < FAULTS; fault++)
			faults_strike(sim, true);
		faults_outlast(sim);
		check_and_free(sim, program);
	}
	cr_assert_gt(reached.restarts, 0);
}
