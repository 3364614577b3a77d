#include "control/base/json.h"
#include "tests/sim/sim.h"

#include <criterion/criterion.h>

// Runs a job through a spell of bad storage, which must cost it only the checkpoints of that time.
static void weather_storage(struct weather weather, const char *cause) {
	struct sim *sim =
		sim_new(sim_calm(1), 2, 1,
	                "{name: make, op: generate, records: 60000, rate: 10000}, {name: check, "
	                "op: verify, from: make, exchange: hash}",
	                "checkpoint.dir: dir, checkpoint.interval: 100ms, checkpoint.timeout: "
	                "500ms, checkpoint.tolerable-failures: 100",
	                NULL);
	sim_start_all(sim);
	sim_run(sim, 250 * MILLISECOND);
	sim->config.weather = weather;
	sim_run(sim, SECOND);
	sim->config.weather = sim_calm(1).weather;
	sim_finish(sim, 200 * SECOND);
	const struct history *history = &sim->nodes[0].controller->history;
	cr_assert_gt(history->count, 2);
	const struct checkpoint_stats *third = &history->entries[2];
	cr_assert(
		third->status == CHECKPOINT_FAILED && strstr(third->cause, cause) != NULL, "%s",
		json_dumps(checkpoint_stats_to_json(third, true), 0));
	cr_assert_eq(sim->nodes[0].controller->restarts, 0);
	sim_free(sim);
}

Test(storage, slowness_fails_a_checkpoint_by_name) {
	weather_storage((struct weather){.storage_delay = 20 * SECOND}, "storage is slow");
}

Test(storage, an_error_fails_a_checkpoint_by_name) {
	weather_storage((struct weather){.storage_failure = 1}, "simulated storage failure");
}
