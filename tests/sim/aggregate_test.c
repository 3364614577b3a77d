// `count` and `sum` with windows and combining, under the faults of chaos_test.c and a clock that
// jumps. A failure replays with SIM_FIRST=SEED SIM_SEEDS=1.
#include "dataplane/format/schema.h"
#include "dataplane/format/text.h"
#include "dataplane/operators/pattern.h"
#include "tests/sim/faults.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>

#define QUICK_SEEDS 20
#define FAULTS 10
#define WINDOWS_MAX 1000
#define TEXT_MAX 2048
// Added to each row's total, so that the committed sum also tells how many rows there were.
#define ONE_ROW (1U << 24)

#define COLLECT_STAGE 6

// The windows that rows have named, committed or not.
static struct {
	char starts[WINDOWS_MAX][32];
	uint32_t count;
	uint32_t keys;
} seen;

static uint32_t amount_of(uint32_t number) {
	return number % 7;
}

// Gives each record an amount. Some keys are too long to combine, and some values to fit a frame.
static int price(struct weir_task *task, const struct weir_batch *batch) {
	struct weir_record given = weir_batch_at(batch, 0);
	struct mark mark;
	memcpy(&mark, given.value, sizeof(mark));
	uint32_t key = workload_key(mark.number, seen.keys);
	char key_text[TEXT_MAX];
	char value[TEXT_MAX];
	const struct weir_record record = {
		(const uint8_t *)key_text, (const uint8_t *)value,
		sprintf(key_text, "%0*u", key % 50 == 3 ? 1600 : (int)key % 20, key),
		sprintf(value, "%0*u", mark.number % 97 == 0 ? 1700 : 1, amount_of(mark.number))};
	struct buffer bytes = {0};
	schema_encode(
		&(struct schema){CONTENT_PAIRS, KEY_TEXT, text_of("k"), text_of("v")}, &bytes);
	weir_describe(task, buffer_bytes(&bytes));
	buffer_free(&bytes);
	return weir_emit(task, &(struct weir_batch){.records = &record, .count = 1});
}

static uint32_t number_window(const char *start) {
	for (uint32_t i = seen.count; i-- > 0;)
		if (strcmp(seen.starts[i], start) == 0)
			return i;
	cr_assert(seen.count < WINDOWS_MAX && (seen.count + 1) * seen.keys <= NUMBERS_MAX);
	snprintf(seen.starts[seen.count], sizeof(*seen.starts), "%.31s", start);
	return seen.count++;
}

// Turns a result into a total for `collect`, numbered by window and key.
static int read_row(struct weir_task *task, const struct weir_batch *batch) {
	struct weir_record given = weir_batch_at(batch, 0);
	char key[TEXT_MAX] = "";
	char row[TEXT_MAX] = "";
	memcpy(key, given.key, given.key_size);
	memcpy(row, given.value, given.value_size);
	const char *last_comma = strrchr(row, ',');
	uint32_t total = strtoul(last_comma != NULL ? last_comma + 1 : row, NULL, 10);
	row[last_comma != NULL ? strcspn(row, ",") : 0] = '\0';
	const struct mark mark = {
		number_window(row) * seen.keys + strtoul(key, NULL, 10), ONE_ROW + total};
	const struct weir_record record = {
		.value = (const uint8_t *)&mark, .value_size = sizeof(mark)};
	weir_describe(task, text_of("totals"));
	return weir_emit(task, &(struct weir_batch){.records = &record, .count = 1});
}

static int check_heading(struct weir_task *task, uint32_t input, struct weir_bytes bytes) {
	(void)input;
	struct schema given = schema_decode(bytes);
	const char *wanted = given.content == CONTENT_ROWS ? "window_start,k,n" : "n";
	return bytes_equal(given.value_name, text_of(wanted))
		? 0
		: weir_fail(weir_task_error(task), "the results have the wrong heading");
}

static const struct weir_operator *const operators[] = {
	&(const struct weir_operator){.name = "price", .process = price},
	&(const struct weir_operator){
		.name = "rows", .process = read_row, .describe = check_heading},
	NULL,
};

struct trial {
	struct sim dice; // used only as a random number generator
	uint32_t nodes;
	uint32_t records;
	bool sums;
	bool exact;
	char window[32];
	char stages[1024];
	char settings[1024];
};

static uint64_t pick(struct trial *trial, uint64_t low, uint64_t high) {
	return low + sim_random(&trial->dice, high - low + 1);
}

// Whatever this picks may change between two runs of a job.
static void shape_job(struct trial *trial) {
	static const char *const combine[] = {"auto", "true", "true", "false"};
	snprintf(
		trial->stages, sizeof(trial->stages),
		"{name: s0, op: numbers, parallelism: 2, records: %u, longest: 0},"
		"{name: s1, op: throttle, parallelism: 2, from: s0, delay: %uus},"
		"{name: s2, op: price, parallelism: %lu, from: s1},"
		"{name: s3, op: %s, parallelism: %lu, from: s2, as: n, combine: %s %s},"
		"{name: s4, op: throttle, parallelism: 2, from: s3, delay: %luus},"
		"{name: s5, op: rows, parallelism: 2, from: s4},"
		"{name: s6, op: collect, parallelism: 2, from: s5},"
		"%s",
		trial->records, 120000 / trial->records, pick(trial, 1, 3),
		trial->sums ? "sum" : "count", pick(trial, 1, 4), combine[pick(trial, 0, 3)],
		trial->window, trial->window[0] != '\0' ? pick(trial, 0, 2) * 30 : 0,
		trial->records % 2 ? "{name: s7, op: discard, from: [s2, s5]}" : "");
}

static void invent_trial(struct trial *trial, const char *mode) {
	bool many_keys = pick(trial, 0, 6) == 0; // more than a combiner holds
	trial->nodes = pick(trial, 1, 3);
	trial->records = many_keys ? 30000 : pick(trial, 2000, 5000);
	trial->exact = strcmp(mode, "at-least-once") != 0;
	trial->sums = pick(trial, 0, 1);
	seen.keys = many_keys ? 20000 : pick(trial, 1, 200);
	seen.count = 0;
	if (!many_keys && pick(trial, 0, 5) != 0)
		snprintf(
			trial->window, sizeof(trial->window), ", window: %lums",
			pick(trial, 2, 15));
	shape_job(trial);
	snprintf(
		trial->settings, sizeof(trial->settings),
		"network.mtu: %lu, buffers.exclusive: %lu, buffers.floating: %lu,"
		"network.failure-timeout: 200ms, checkpoint.dir: dir, checkpoint.mode: %s,"
		"checkpoint.interval: %lums, checkpoint.aligned-timeout: %luus,"
		"checkpoint.tolerable-failures: 1000000",
		pick(trial, 576, 1500), pick(trial, 1, 2), pick(trial, 0, 4), mode,
		pick(trial, 1, many_keys ? 60 : 6), pick(trial, 1, 2000));
}

// Stops every node, and goes on with other parallelism and another `combine`.
static void reshape(struct trial *trial, struct sim *sim) {
	for (uint32_t node = 0; node < trial->nodes; node++)
		sim_kill(sim, node);
	plan_free(sim->plan);
	job_free(sim->job);
	shape_job(trial);
	sim->job = sim_load_job(trial->nodes, 1, trial->stages, trial->settings, operators);
	sim->plan = plan_new(sim->job, &(struct weir_error){0});
	for (uint32_t node = 0; node < trial->nodes; node++)
		sim->nodes[node].plan = sim->plan;
}

static void check_output(const struct trial *trial, const struct sim *sim) {
	int64_t *missing = calloc(seen.keys, sizeof(*missing));
	for (uint32_t number = 0; number < trial->records; number++)
		missing[workload_key(number, seen.keys)] += trial->sums ? amount_of(number) : 1;
	for (uint32_t row = 0; row < seen.count * seen.keys; row++) {
		uint64_t committed = workload_total(COLLECT_STAGE, row);
		if (trial->exact && committed >= 2 * (uint64_t)ONE_ROW)
			cr_assert_fail(
				"seed %lu: key %u came twice in window '%s'", sim->config.seed,
				row % seen.keys, seen.starts[row / seen.keys]);
		missing[row % seen.keys] -= (int64_t)(committed % ONE_ROW);
	}
	for (uint32_t key = 0; key < seen.keys; key++)
		if (missing[key] > 0 || (trial->exact && missing[key] < 0))
			cr_assert_fail(
				"seed %lu: key %u lacks %ld\n%s\n%s", sim->config.seed, key,
				missing[key], trial->stages, trial->settings);
	free(missing);
}

static void run_trial(uint64_t seed, const char *mode, bool reshapes) {
	struct trial trial = {.dice.random_state = seed};
	invent_trial(&trial, mode);
	workload_reset();
	struct sim *sim =
		sim_new(sim_calm(seed), trial.nodes, 1, trial.stages, trial.settings, operators);
	for (int fault = 0; fault < FAULTS; fault++) {
		uint64_t before = sim->now;
		faults_strike(sim, true);
		// Back to about where it was, so that the same windows come round again.
		if (sim_chance(sim, 0.5))
			sim->wall_offset -= sim->now - before + sim_random(sim, 10 * MILLISECOND);
		if (reshapes && sim_chance(sim, 0.5))
			reshape(&trial, sim);
	}
	faults_outlast(sim);
	check_output(&trial, sim);
	sim_free(sim);
}

static void run_seeds(const char *mode, bool reshapes) {
	uint64_t first = from_environment("SIM_FIRST", 1);
	uint64_t count = from_environment("SIM_SEEDS", QUICK_SEEDS);
	uint64_t windows = 0;
	for (uint64_t seed = first; seed < first + count; seed++) {
		run_trial(seed, mode, reshapes);
		windows += seen.count;
	}
	cr_assert(count < QUICK_SEEDS || (windows > 3 * count && reached.restarts > 0));
	cr_assert(
		count < QUICK_SEEDS ||
		(reached.in_flight > 0) ==
			(strcmp(mode, "unaligned") == 0 || strcmp(mode, "auto") == 0));
}

Test(windows, are_exact_with_aligned_checkpoints) {
	run_seeds("aligned", false);
}

Test(windows, are_exact_with_unaligned_checkpoints) {
	run_seeds("unaligned", false);
}

Test(windows, are_exact_with_auto_checkpoints) {
	run_seeds("auto", false);
}

Test(windows, lose_nothing_with_at_least_once_checkpoints) {
	run_seeds("at-least-once", false);
}

Test(windows, are_exact_when_parallelism_and_combine_change) {
	run_seeds("aligned", true);
}

// ---- What combining sends ----

static uint64_t bytes_sent(const struct sim *sim) {
	return counter_get(&sim_task(sim, 0, 0)->writer.pool.bytes);
}

static struct sim *start_counting(const char *generate, const char *count) {
	char stages[512];
	snprintf(
		stages, sizeof(stages),
		"{name: make, op: generate, nodes: [n0], record-size: 16, %s},"
		"{name: count, op: count, nodes: [n1], from: make, parallelism: 1, %s},"
		"{name: drop, op: discard, nodes: [n1], from: count}",
		generate, count);
	struct sim *sim = sim_new(sim_calm(1), 2, 1, stages, "", NULL);
	sim_start_all(sim);
	return sim;
}

// The bytes sent, as a percentage of the records' own size.
static uint64_t share_sent(const char *generate, const char *count) {
	struct sim *sim = start_counting(generate, count);
	sim_run(sim, 400 * MILLISECOND);
	uint64_t records = counter_get(&sim_task(sim, 0, 0)->counters.records_out);
	uint64_t share = bytes_sent(sim) * 100 / (records * 16);
	uint64_t arrived = counter_get(&sim_task(sim, 1, 0)->counters.records_in);
	cr_assert(arrived <= records && arrived > records * 8 / 10);
	sim_free(sim);
	return share;
}

Test(combine, takes_a_hot_key_off_the_network_and_steps_aside_for_even_keys) {
	cr_assert_lt(share_sent("rate: 1e6, skew: 0.9", "combine: auto"), 25);
	cr_assert_geq(share_sent("rate: 1e6, skew: 0.9", "combine: false"), 99);
	// A partial count is twice as large as one of these records.
	cr_assert_lt(share_sent("rate: 1e6", "combine: auto"), 125);
	cr_assert_gt(share_sent("rate: 1e6", "combine: true"), 190);
}

Test(combine, comes_back_when_keys_repeat_again) {
	struct sim *sim = start_counting("rate: 1e6", "combine: auto");
	sim_run(sim, 100 * MILLISECOND);
	pattern_init(weir_stage_data(&sim->job->stages[0]), 16, 10, 0);
	sim_run(sim, 60 * MILLISECOND);
	uint64_t before = bytes_sent(sim);
	sim_run(sim, 100 * MILLISECOND);
	cr_assert(bytes_sent(sim) > before && bytes_sent(sim) < before + 2000);
	sim_free(sim);
}

Test(combine, partial_results_count_in_the_window_that_they_carry) {
	struct sim *sim = start_counting("rate: 1e5, keys: 5", "window: 20ms");
	sim_run(sim, 100 * MILLISECOND);
	uint64_t made = counter_get(&sim_task(sim, 0, 0)->counters.records_out);
	uint64_t rows = counter_get(&sim_task(sim, 1, 0)->counters.records_out);
	sim_run(sim, 10 * MILLISECOND);
	// The partial results arrived after the window's end, but its rows have still been emitted.
	cr_assert_eq(counter_get(&sim_task(sim, 1, 0)->counters.records_in), made);
	cr_assert_eq(counter_get(&sim_task(sim, 1, 0)->counters.records_out), rows + 5);
	sim_free(sim);
}
