// Times an ordinary job, generate into discard, and ends it when the time is up.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/bench/job.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "control/cli/node.h"
#include "control/metrics/summary.h"
#include "dataplane/base/units.h"

#define WARM_UP (150 * MILLISECOND)
#define SINK_STAGE 1

struct bench {
	const struct arguments *arguments;
	json_t *before; // the samples at the end of the warm-up
	json_t *result;
};

static uint64_t received(const json_t *sample) {
	return integer_at(
		json_array_get(json_object_get(sample, "stages"), SINK_STAGE), "records_in");
}

// Whether every node's sample is at least `time` later than its one in `before`, which may be NULL.
static bool all_later(const struct member *member, const json_t *before, uint64_t time) {
	for (uint32_t node = 0; node < member_job(member)->node_count; node++) {
		const char *name = node_name(member, node);
		if (integer_at(json_object_get(member->samples, name), "time") <
		    integer_at(json_object_get(before, name), "time") + time)
			return false;
	}
	return true;
}

// Each node's count is set against its own clock.
static json_t *measure(const struct bench *bench, const struct member *member) {
	const struct job *job = member_job(member);
	double rate = 0;
	double seconds = 0;
	for (uint32_t node = 0; node < job->node_count; node++) {
		const json_t *before = json_object_get(bench->before, node_name(member, node));
		const json_t *after = json_object_get(member->samples, node_name(member, node));
		seconds = (double)(integer_at(after, "time") - integer_at(before, "time")) / SECOND;
		rate += (double)(received(after) - received(before)) / seconds;
	}
	int64_t record_size = weir_option_integer(&job->stages[0], "record-size");
	json_t *summary = summary_json(member);
	json_t *result = json_pack(
		"{sfsfsfsIsisIsssbsO}", "records_per_second", rate, "payload_gbps",
		rate * (double)record_size * 8 / 1e9, "seconds", seconds, "record_size",
		record_size, "channels", job->stages[SINK_STAGE].info.parallelism, "mtu",
		job->settings.network.mtu, "device", job->nodes[0].device, "encrypted",
		job->settings.security.key_file != NULL, "network",
		json_object_get(summary, "network"));
	json_decref(summary);
	return result;
}

static int report(const struct bench *bench, struct weir_error *error) {
	const json_t *result = bench->result;
	const json_t *network = json_object_get(result, "network");
	if (flag_integer(bench->arguments, "json"))
		return console_print_json(json_incref(bench->result), error);
	printf("%s records, %s of payload\n",
	       human_rate(number_at(result, "records_per_second")).text,
	       human_bit_rate(number_at(result, "payload_gbps") * 1e9).text);
	printf("%s records, %s channels, MTU %d, %s, %s; %s frames sent, %s resent\n",
	       human_size(integer_at(result, "record_size")).text,
	       human_exact(integer_at(result, "channels")).text, (int)integer_at(result, "mtu"),
	       ESCAPED(text_at(result, "device")),
	       true_at(result, "encrypted") ? "AES-GCM" : "CRC32C",
	       human_exact(integer_at(network, "frames_sent")).text,
	       human_exact(integer_at(network, "frames_resent")).text);
	return 0;
}

static uint64_t observe(void *context, struct member *member) {
	struct bench *bench = context;
	uint64_t duration = (uint64_t)(flag_number(bench->arguments, "seconds") * SECOND);
	if (member->phase != MEMBER_RUNNING)
		return NEVER;
	if (bench->before == NULL && all_later(member, NULL, WARM_UP)) {
		bench->before = json_copy(member->samples);
	} else if (bench->before != NULL && all_later(member, bench->before, duration)) {
		bench->result = measure(bench, member);
		member_leave(member, CLOSE_FINISHED, "%s", "");
	}
	return NEVER;
}

static int run_node(struct job *job, uint32_t node, void *context) {
	struct bench bench = {context};
	struct weir_error error;
	int status = cli_run_node(
		job, node,
		(struct process_options){
			.member.fresh = true,
			.observe = node == 0 ? observe : NULL,
			.context = &bench});
	if (status == 0 && bench.result != NULL)
		status = console_finish(report(&bench, &error), &error);
	json_decref(bench.before);
	json_decref(bench.result);
	return status;
}

// The first node sends, and all the others receive.
static json_t *exchange_stages(const struct arguments *arguments, json_t *names) {
	json_t *receivers = json_copy(names);
	if (json_array_size(receivers) > 1)
		json_array_remove(receivers, 0);
	return json_pack(
		"[{sssss[O]sI}{sssssosssssI}]", "name", "generate", "op", "generate", "nodes",
		json_array_get(names, 0), "record-size", flag_integer(arguments, "record-size"),
		"name", "discard", "op", "discard", "nodes", receivers, "from", "generate",
		"exchange", "hash", "parallelism", flag_integer(arguments, "channels"));
}

static int bench_exchange(const struct arguments *arguments, struct weir_error *error) {
	struct job *job = bench_job(arguments, exchange_stages, error);
	int result = job != NULL
		? launch(job, flag_text(arguments, "node"), run_node, (void *)arguments, error)
		: -1;
	job_free(job);
	return result;
}

static const struct weir_option flags[] = {
	FLAG_NODE,
	BENCH_FLAGS,
	{"record-size", WEIR_SIZE, "100", .min = 16, .max = GIB, .help = "Key and value together"},
	{"channels", WEIR_INTEGER, "8", .min = 1, .max = PARALLELISM_MAX,
         .help = "Receiving tasks to hash into"},
	{"seconds", WEIR_NUMBER, "2", .min = 0.001, .max = 1e6,
         .help = "How long to measure, after a warm-up"},
	FLAG_JSON,
	{NULL},
};

const struct command bench_exchange_command = {
	.name = "bench exchange",
	.usage = "[JOB]",
	.help = "Measure records a second, between the job's nodes or over memif",
	.flags = flags,
	.run = bench_exchange,
};
