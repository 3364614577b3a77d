// A sink with little room, which calls weir_await_commit. It is the `collect` operator behind a
// real endpoint, with an actor for its thread. No job here has a checkpoint.interval.
#include "drivers/connectors/endpoint/dock.h"
#include "tests/sim/faults.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>

#define SEEDS 18
#define FAULTS 8
#define RECORDS 12000
#define ROOM 200
#define SINK 2
#define SINK_TASKS 2
#define POLL_INTERVAL (200 * MICROSECOND)

struct sink {
	struct actor actor;
	uint32_t index;
	struct weir_endpoint *endpoint;
	uint32_t open;   // records since the last barrier
	uint32_t sealed; // before it, and not yet committed
	uint32_t most_held;
	uint32_t commits;
};

static const char *const modes[] = {"aligned", "unaligned", "auto"};

static int take_event(struct sink *sink, struct weir_task *task, const struct weir_event *event) {
	switch (event->kind) {
	case WEIR_RECORDS:
		sink->open += event->batch.count;
		return collect_operator.process(task, &event->batch);
	case WEIR_DESCRIPTION:
		return collect_operator.describe(task, event->input, event->description);
	case WEIR_BARRIER:
		sink->sealed += sink->open;
		sink->open = 0;
		return collect_operator.snapshot(task, event->checkpoint);
	case WEIR_COMMIT:
		sink->sealed = 0;
		sink->commits++;
		return collect_operator.commit(task, event->checkpoint);
	default:
		return 0;
	}
}

static bool open_sink(struct sink *sink) {
	const struct sim *sim = sink->actor.node->sim;
	const struct weir_stage *stage = &sim->job->stages[SINK];
	const struct weir_task *task = sim_task(sim, SINK, sink->index);
	struct weir_error error;
	if (task == NULL || task->adapter == NULL ||
	    dock_claim(stage->dock, stage, sink->index, 0, &sink->endpoint, &error) != 0)
		return false;
	weir_set_blocking(sink->endpoint, false);
	collect_operator.open(weir_endpoint_task(sink->endpoint));
	sink->open = sink->sealed = 0;
	return true;
}

static void close_sink(struct sink *sink) {
	if (sink->endpoint != NULL)
		collect_operator.close(weir_endpoint_task(sink->endpoint));
	weir_endpoint_close(sink->endpoint);
	sink->endpoint = NULL;
}

static void step_sink(struct actor *actor) {
	struct sink *sink = (struct sink *)actor;
	sim_schedule(actor, actor->node->sim->now + POLL_INTERVAL);
	if (sink->endpoint == NULL && !open_sink(sink))
		return;
	struct weir_task *task = weir_endpoint_task(sink->endpoint);
	struct weir_event event;
	int result = 0;
	while ((result = weir_receive(sink->endpoint, &event)) == 0) {
		if (take_event(sink, task, &event) < 0)
			cr_assert_fail("%s", weir_task_error(task)->text);
		sink->most_held = max_u64(sink->most_held, sink->open + sink->sealed);
		if (sink->open + sink->sealed >= ROOM)
			weir_await_commit(sink->endpoint);
	}
	if (result != WEIR_AGAIN)
		close_sink(sink);
}

static struct sim *start(uint64_t seed, const char *mode, struct sink sinks[SINK_TASKS]) {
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
	struct sim *sim = sim_new(sim_calm(seed), 2, 1, stages, settings, NULL);
	struct weir_stage *stage = &sim->job->stages[SINK];
	stage->dock = dock_new(&(struct weir_error){0});
	for (uint32_t i = 0; i < SINK_TASKS; i++) {
		sinks[i] = (struct sink){.index = i};
		sim_add_actor(&sim->nodes[stage->places[i].node], &sinks[i].actor, step_sink);
		sim_schedule(&sinks[i].actor, 0);
	}
	return sim;
}

static void check_and_free(struct sim *sim, struct sink sinks[SINK_TASKS]) {
	struct dock *dock = sim->job->stages[SINK].dock;
	for (uint32_t number = 0; number < RECORDS; number++)
		if (workload_records(SINK, number) != 1)
			cr_assert_fail(
				"seed %lu: record %u was committed %lu times", sim->config.seed,
				number, workload_records(SINK, number));
	for (uint32_t i = 0; i < SINK_TASKS; i++)
		close_sink(&sinks[i]);
	sim_free(sim);
	dock_free(dock);
}

// Storage is so slow that the whole input would arrive during two checkpoints.
Test(await_commit, brings_checkpoints_and_holds_records_back) {
	for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
		struct sink sinks[SINK_TASKS];
		struct sim *sim = start(1, modes[mode], sinks);
		sim->config.weather.storage_delay = 40 * MILLISECOND;
		sim_start_all(sim);
		sim_finish(sim, 30 * SECOND);
		for (uint32_t i = 0; i < SINK_TASKS; i++) {
			cr_assert_lt(
				sinks[i].most_held, 5 * ROOM, "%s: %u", modes[mode],
				sinks[i].most_held);
			cr_assert_leq(sinks[i].commits, 2 * RECORDS / ROOM, "%s", modes[mode]);
		}
		check_and_free(sim, sinks);
	}
}

Test(await_commit, never_stalls_a_job_through_faults) {
	uint64_t first = from_environment("SIM_FIRST", 1);
	for (uint64_t seed = first; seed < first + from_environment("SIM_SEEDS", SEEDS); seed++) {
		struct sink sinks[SINK_TASKS];
		struct sim *sim = start(seed, modes[seed % COUNT_OF(modes)], sinks);
		for (int fault = 0; fault < FAULTS; fault++)
			faults_strike(sim, true);
		faults_outlast(sim);
		check_and_free(sim, sinks);
	}
	cr_assert_gt(reached.restarts, 0);
}
