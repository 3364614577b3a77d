#include "control/cli/bench.h"

#include "control/base/human.h"
#include "control/base/json.h"
#include "control/cli/bench_remote.h"
#include "control/cli/console.h"
#include "control/doctor/survey.h"
#include "control/lab/testbed.h"
#include "control/lab/usage.h"
#include "control/plan/plan.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#define START_TIME (500 * MILLISECOND) // about what a process takes to start, connect and end

uint64_t flag_seconds(const struct arguments *arguments, const char *name) {
	return (uint64_t)(flag_number(arguments, name) * SECOND);
}

int bench_check_placements(const struct job *job, const char *name, struct weir_error *error) {
	struct survey survey;
	int result = survey_open(&survey, job, name, NULL, error);
	for (uint32_t node = 0; node < job->node_count && result == 0; node++) {
		struct host_layout layout;
		struct pools pools;
		if (survey_covers(&survey, node) &&
		    (survey_plan_node(&survey, node, &layout, &pools, error) < 0 ||
		     pools_check(&pools, error) < 0))
			result = error_prefix(error, "node %s", job->nodes[node].name);
	}
	machine_close(&survey.machine);
	return result;
}

static int
dry_run(const struct arguments *arguments, const struct job *job, uint64_t duration,
        struct weir_error *error) {
	struct plan *plan = plan_new(job, error);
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
	const struct arguments *arguments, const struct bench_mode *mode, struct job *job,
	uint64_t duration, node_main *function, void *context, struct weir_error *error) {
	if (job == NULL)
		return -1;
	const bool remote = flag_given(arguments, "to"), dry = flag_integer(arguments, "dry-run");
	const char *name = remote || job->node_count == 1 ? job->nodes[0].name : NULL;
	if (flag_given(arguments, "node"))
		name = flag_text(arguments, "node");
	if (dry || remote) // otherwise `launch` chooses it for each node
		plan_choose_mtu(job, remote ? 0 : EVERY_NODE);
	int result = dry || remote ? bench_check_placements(job, name, error) : 0;
	if (result == 0 && remote)
		result = bench_client_ask(arguments, mode, job, error);
	if (result == 0 && dry)
		result = dry_run(arguments, job, duration, error);
	else if (result == 0)
		result = remote ? function(job, 0, context)
				: launch(job, name, function, context, error);
	job_free(job);
	return result;
}

int bench_run_node(
	struct job *job, uint32_t node, uint64_t (*observe)(void *, struct controller *),
	void *context) {
	const struct process_options options = {
		.controller.fresh = true,
		.describe = testbed_describe,
		.observe = node == 0 ? observe : NULL,
		.context = context};
	return cli_run_node(job, node, options);
}

int bench_serve_stages(struct job *job, uint32_t node, void *context) {
	return bench_run_node(job, node, NULL, context);
}

int bench_open_node(const char *address, json_t *settings, struct weir_node **node) {
	const char *texts[json_array_size(settings) + 1];
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		texts[i] = json_string_value(json_array_get(settings, i));
	const int result = weir_node_open(address, texts, node);
	json_decref(settings);
	return result;
}

void bench_show_interval(
	const struct arguments *arguments, const json_t *figures, const char *line) {
	if (flag_given(arguments, "interval") && flag_integer(arguments, "json"))
		json_print(stdout, figures, JSON_COMPACT);
	else
		log_line(LOG_NOTE, "%5.1f s: %s", number_at(figures, "elapsed"), line);
}

struct text_line bench_path_line(const json_t *result) {
	if (text_at_is(result, "device", "shared-memory"))
		return line_format("shared-memory");
	return line_format(
		"%s, MTU %d, %s", ESCAPED(text_at(result, "device")),
		(int)integer_at(result, "mtu"),
		true_at(result, "encrypted") ? "AES-GCM" : "CRC32C");
}

static void print_usage(const json_t *result) {
	const struct text_line lines[] = {usage_events_line(result), usage_noise_line(result)};
	for (size_t i = 0; i < COUNT_OF(lines); i++)
		if (*lines[i].text != '\0')
			puts(ESCAPED(lines[i].text));
}

static void print_testbeds(const json_t *result) {
	if (json_object_get(result, "rig") != NULL)
		putchar('\n');
	JSON_EACH (testbed, json_object_get(result, "rig")) {
		printf("node %s\n", ESCAPED(testbed_machine_line(testbed).text));
		JSON_EACH (worker, json_object_get(testbed, "workers"))
			printf("  worker %zu: %s\n", worker_index,
			       testbed_worker_line(worker).text);
	}
	JSON_EACH (caveat, json_object_get(result, "caveats"))
		printf("note: %s\n", ESCAPED(json_string_value(caveat)));
}

int bench_report(
	const struct arguments *arguments, json_t *result, void (*print)(const json_t *result),
	int status) {
	if (result == NULL)
		return status;
	json_object_set_new(result, "partial", json_boolean(status != 0));
	if (flag_integer(arguments, "json")) {
		json_print(
			stdout, result,
			flag_given(arguments, "interval") ? JSON_COMPACT : JSON_INDENT(2));
	} else {
		print(result);
		print_usage(result);
		print_testbeds(result);
		if (status != 0)
			puts("note: the run ended early; these are the results so far");
	}
	json_decref(result);
	return console_finish(status, &(struct weir_error){0});
}
