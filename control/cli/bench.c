#include "control/cli/bench.h"

#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cli/console.h"
#include "control/doctor/survey.h"
#include "control/lab/testbed.h"
#include "control/plan/plan.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#define START_TIME (500 * MILLISECOND) // about what a process takes to start, connect and end

uint64_t flag_seconds(const struct arguments *arguments, const char *name) {
	return (uint64_t)(flag_number(arguments, name) * SECOND);
}

static int check_placements(
	const struct arguments *arguments, const struct job *job, struct weir_error *error) {
	struct survey survey;
	if (survey_open(&survey, NULL, error) < 0)
		return -1;
	survey.job = job;
	int result = choose_node(job, flag_text(arguments, "node"), &survey.chosen, error);
	for (uint32_t node = 0; node < job->node_count && result == 0; node++) {
		struct host_layout layout;
		struct pools pools;
		if (survey_covers(&survey, node) &&
		    (survey_place_node(&survey, node, &layout, error) < 0 ||
		     survey_size_pools(&survey, node, &layout, &pools, error) < 0 ||
		     pools_check(&pools, error) < 0))
			result = error_prefix(error, "node %s", job->nodes[node].name);
	}
	survey_close(&survey);
	return result;
}

static int
dry_run(const struct arguments *arguments, const struct job *job, uint64_t duration,
        struct weir_error *error) {
	struct plan *plan =
		check_placements(arguments, job, error) == 0 ? plan_new(job, error) : NULL;
	if (plan == NULL)
		return -1;
	uint64_t memory = 0;
	for (uint32_t node = 0; node < job->node_count; node++) {
		struct host_request request = plan_host_request(plan, node);
		memory = max_u64(memory, host_memory_needed(&request));
	}
	plan_free(plan);
	duration += START_TIME;
	if (flag_integer(arguments, "json"))
		return console_print_json(
			json_pack(
				"{sf sI ss}", "seconds", (double)duration / SECOND, "memory_bytes",
				(json_int_t)memory, "first_node", job->nodes[0].name),
			error);
	printf("about %s, and up to %s on a node\n", human_duration(duration).text,
	       human_size(memory).text);
	return 0;
}

int bench_launch(
	const struct arguments *arguments, struct job *job, uint64_t duration, node_main *function,
	void *context, struct weir_error *error) {
	if (flag_integer(arguments, "dry-run"))
		return dry_run(arguments, job, duration, error);
	const char *name = flag_text(arguments, "node");
	return launch(
		job, name == NULL && job->node_count == 1 ? job->nodes[0].name : name, function,
		context, error);
}

void bench_print_line(const json_t *value) {
	json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	putchar('\n');
	fflush(stdout);
}

void bench_print_caveats(const json_t *result) {
	size_t index = 0;
	json_t *caveat = NULL;
	json_array_foreach (json_object_get(result, "caveats"), index, caveat)
		printf("note: %s\n", ESCAPED(json_string_value(caveat)));
}

static void print_rig(const json_t *result) {
	size_t index = 0, place = 0;
	json_t *rig = NULL, *worker = NULL;
	putchar('\n');
	json_array_foreach (json_object_get(result, "rig"), index, rig) {
		printf("node %s\n", ESCAPED(rig_machine_line(rig).text));
		json_array_foreach (json_object_get(rig, "workers"), place, worker)
			printf("  worker %zu: %s\n", place, rig_worker_line(worker).text);
	}
	bench_print_caveats(result);
}

int bench_report(
	const struct arguments *arguments, json_t *result, void (*print)(const json_t *result),
	int status) {
	if (result == NULL)
		return status;
	struct weir_error error;
	int printed = 0;
	json_object_set_new(result, "partial", json_boolean(status != 0));
	if (flag_integer(arguments, "json") && flag_given(arguments, "interval")) {
		bench_print_line(result);
	} else if (flag_integer(arguments, "json")) {
		printed = console_print_json(json_incref(result), &error);
	} else {
		print(result);
		print_rig(result);
		if (status != 0)
			puts("note: the run ended early; these are the results so far");
	}
	json_decref(result);
	printed = console_finish(printed, &error);
	return status != 0 ? status : printed;
}
