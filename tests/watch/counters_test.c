// The metrics pipeline: the hot-key sketch, the encoding of samples, and counters through a
// recovery.
#include "control/base/json.h"
#include "control/monitor/monitor.h"
#include "control/monitor/prometheus.h"
#include "control/monitor/views.h"
#include "tests/sim/sim.h"

#include <criterion/criterion.h>
#include <math.h>

Test(counters, the_sketch_finds_a_hot_key_among_cold_ones_and_forgets_it) {
	struct hot_keys sketch = {0};
	struct hot_key keys[HOT_KEYS];
	uint8_t key[100] = {0};
	for (uint32_t i = 0; i < 20000; i++) {
		// They differ only past the part that the sketch keeps.
		uint32_t number = i < 5000 && i % 3 == 0 ? 0 : i;
		memcpy(key + 90, &number, sizeof(number));
		hot_keys_add(&sketch, (struct weir_record){key, .key_size = sizeof(key)});
		if (i != 4999)
			continue;
		cr_assert_eq(hot_keys_read(&sketch, 0.05, keys), 1);
		cr_assert(keys->size == sizeof(key) && keys->share > 0.3 && keys->share < 0.35);
	}
	cr_assert_eq(hot_keys_read(&sketch, 0.05, keys), 0);
}

Test(counters, a_sample_carries_any_number_and_a_cut_one_is_refused) {
	const uint64_t row[EDGE_COLUMNS] = {0, 127, 128, UINT64_MAX};
	struct sample *sent = sample_new(&(struct sample_head){5, .rows[TABLE_EDGES] = 1});
	memcpy(sample_row(sent, TABLE_EDGES, 0), row, sizeof(row));
	struct buffer message = {0};
	sample_encode(sent, &message);
	struct sample *received = sample_decode(buffer_bytes(&message));
	cr_assert_arr_eq(&received->head, &sent->head, sizeof(sent->head));
	cr_assert_arr_eq(sample_row(received, TABLE_EDGES, 0), row, sizeof(row));
	for (size_t size = 0; size < message.size; size++)
		cr_assert_null(sample_decode((struct weir_bytes){message.data, size}));
	memset(message.data, 0xff, sizeof(sent->head));
	cr_assert_null(sample_decode(buffer_bytes(&message)));
	sample_release(received);
	sample_release(sent);
	buffer_free(&message);
}

static double total(const json_t *rows, const char *field) {
	double sum = 0;
	for (size_t i = 0; i < json_array_size(rows); i++)
		sum += number_at(json_array_get(rows, i), field);
	return sum;
}

static void expect_figures_to_agree(struct sim *sim) {
	struct controller *first = sim->nodes[0].controller;
	monitor_want_channels(first);
	sim_schedule(&sim->nodes[0].control, 0);
	sim_run(sim, 3 * SECOND);
	json_t *view = view_everything(monitor_of(first)->published, true);
	const json_t *channels = json_object_get(view, "channels");
	const json_t *tasks = json_object_get(view, "tasks");
	cr_assert_eq(json_array_size(channels), 2 * 3 + 3);
	cr_assert_float_eq(total(channels, "records_per_second"), 2 * 3000, 60);
	cr_assert_float_eq(total(tasks, "records_in_per_second"), 2 * 3000, 60);
	cr_assert_float_eq(
		total(json_object_get(view, "edges"), "records_per_second"), 2 * 3000, 60);
	// Both sources wait all the time, and all three throttles work.
	cr_assert_float_eq(total(channels, "backpressured_ratio"), 2, 0.05);
	cr_assert_float_eq(total(tasks, "backpressure_level"), 2 * 2, 0);
	cr_assert_float_eq(total(tasks, "busy_ratio"), 3, 0.05);
	cr_assert(
		text_at_is(json_array_get(json_object_get(view, "findings"), 0), "stage", "slow"));
	json_decref(view);
}

Test(counters, tasks_channels_and_edges_agree_also_after_a_recovery) {
	struct sim *sim =
		sim_new(sim_calm(1), 2, 1,
	                "{name: make, op: generate},{name: slow, op: throttle, from: make, "
	                "exchange: rebalance, parallelism: 3, delay: 1ms},{name: drop, op: "
	                "discard, from: slow, parallelism: 3, exchange: forward}",
	                "checkpoint.dir: unused, checkpoint.interval: 500ms", NULL);
	sim_start_all(sim);
	sim_run(sim, SECOND);
	expect_figures_to_agree(sim);
	sim_kill(sim, 1);
	sim_run(sim, 4 * SECOND);
	const struct monitor *monitor = monitor_of(sim->nodes[0].controller);
	struct findings findings = diagnose(monitor->published, false).findings;
	cr_assert_gt(findings.count, 0);
	const struct finding *last = &findings.items[findings.count - 1];
	cr_assert_eq(last->cause, CAUSE_NETWORK);
	cr_assert_str_eq(last->node->name, "n1");
	free(findings.items);
	sim_run(sim, 4 * SECOND);
	cr_assert(!monitor->published->running);
	cr_assert_eq(diagnose(monitor->published, false).findings.count, 0);
	sim_start(sim, 1);
	sim_run(sim, SECOND);
	expect_figures_to_agree(sim);
	sim_free(sim);
}

// The first node's counters, from series to value.
static json_t *scrape(const struct sim *sim) {
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	cr_assert_eq(
		prometheus_write(out, monitor_of(sim->nodes[0].controller)->published, false), 0);
	fclose(out);
	json_t *counters = json_object();
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
		if (strstr(line, "_total{") == NULL)
			continue;
		char *space = strrchr(line, ' ');
		*space = '\0';
		json_object_set_new(counters, line, json_real(strtod(space + 1, NULL)));
	}
	free(text);
	return counters;
}

// Scrapes for a while. No counter may fall, and none of records may outrun the source.
static void expect_steady_counters(struct sim *sim, int seconds, json_t **last) {
	for (int i = 0; i < 4 * seconds; i++) {
		sim_run(sim, SECOND / 4);
		json_t *now = scrape(sim);
		const char *series = NULL;
		const json_t *value = NULL;
		json_object_foreach (now, series, value) {
			double gain = json_real_value(value) - number_at(*last, series);
			cr_assert(gain >= 0, "%s fell by %g", series, -gain);
			cr_assert(
				gain < 1000 || !strstr(series, "records"), "%s leapt by %g", series,
				gain);
		}
		json_object_update_new(*last, now);
	}
}

static double series_of(const json_t *counters, const char *start) {
	const char *series = NULL;
	const json_t *value = NULL;
	json_object_foreach ((json_t *)counters, series, value)
		if (strncmp(series, start, strlen(start)) == 0)
			return json_real_value(value);
	return NAN;
}

Test(counters, prometheus_sees_no_fall_and_no_leap_through_recoveries) {
	struct sim *sim = sim_new(
		sim_calm(1), 2, 1,
		"{name: make, op: generate, rate: 1000}, {name: drop, op: discard, from: make, "
		"exchange: hash}",
		"checkpoint.dir: unused, checkpoint.interval: 500ms, network.failure-timeout: 1s",
		NULL);
	json_t *last = json_object();
	sim_start_all(sim);
	expect_steady_counters(sim, 10, &last);
	cr_assert_float_eq(series_of(last, "weir_stage_records_out_total"), 10000, 500);
	sim_kill(sim, 1);
	expect_steady_counters(sim, 3, &last);
	sim_start(sim, 1);
	expect_steady_counters(sim, 5, &last);
	cr_assert_gt(series_of(last, "weir_stage_records_out_total"), 14000);

	// A new process counts from zero, except for the restarts, which the checkpoint keeps.
	sim_kill(sim, 0);
	sim_start(sim, 0);
	json_replace(&last, scrape(sim));
	cr_assert_eq(json_object_size(last), 0);
	expect_steady_counters(sim, 3, &last);
	cr_assert_eq(series_of(last, "weir_job_restarts_total"), 2);
	cr_assert_leq(series_of(last, "weir_job_checkpoints_completed_total"), 6);
	json_decref(last);
	sim_free(sim);
}

Test(counters, the_error_of_a_failed_job_is_not_published) {
	struct sim *sim = sim_new(
		sim_calm(1), 1, 1,
		"{name: make, op: generate}, {name: slow, op: throttle, from: make, delay: 1s}, "
		"{name: drop, op: discard, from: slow}",
		"checkpoint.dir: unused, checkpoint.interval: 100ms, checkpoint.mode: aligned",
		NULL);
	sim_start_all(sim);
	sim_run(sim, SECOND);
	struct controller *first = sim->nodes[0].controller;
	controller_leave(first, CLOSE_FAILED, "bad row: s3cret");
	sim_run(sim, 5 * SECOND);
	json_t *view = view_everything(monitor_of(first)->published, false);
	char *shown = json_dumps(view, 0);
	const char *cause = first->history.entries[first->history.count - 1].cause;
	cr_assert(strstr(cause, "s3cret") != NULL && strstr(shown, "s3cret") == NULL);
	free(shown);

	json_decref(view);
	sim_free(sim);
}

Test(counters, a_hot_key_of_any_bytes_is_shown_as_inert_text) {
	static const uint8_t key[] = "\xff\0\x1b<\n";
	struct sim *sim = sim_new(
		sim_calm(1), 1, 1,
		"{name: make, op: generate, rate: 1}, {name: drop, op: discard, from: make}", "",
		NULL);
	sim_start_all(sim);
	sim_run(sim, SECOND);
	for (int i = 0; i < 100; i++)
		hot_keys_add(
			&sim_task(sim, 1, 0)->hot_keys,
			(struct weir_record){key, .key_size = sizeof(key) - 1});
	sim_run(sim, SECOND);
	const struct metrics *metrics = monitor_of(sim->nodes[0].controller)->published;
	struct named_key keys[HOT_KEYS_SHOWN];
	cr_assert_eq(find_hot_keys(metrics, &metrics->index->tasks[1], keys), 1);
	cr_assert_str_eq(keys[0].text, "\"\\xff\\x00\\x1b<\\n\"");
	sim_free(sim);
}

// The cause of a checkpoint's failure can quote a path, which need not be UTF-8.
Test(counters, a_finding_with_invalid_text_still_becomes_json) {
	struct finding finding = {
		CAUSE_STORAGE, NULL, phrase("cannot write \xff"), "advice",
		&(struct node){.name = "a"}};
	json_t *shown = findings_to_json(&(struct findings){&finding, 1});
	cr_assert_str_eq(text_at(json_array_get(shown, 0), "evidence"), "cannot write \uFFFD");
	cr_assert(text_at_is(json_array_get(shown, 0), "cause", "checkpoint-storage"));
	json_decref(shown);
}
