#include "control/base/human.h"
#include "control/base/json.h"
#include "control/cli/bench.h"
#include "control/cli/commands.h"
#include "control/lab/exchange.h"
#include "dataplane/base/units.h"

enum traffic_pattern { ONE_TO_ONE, INCAST, ALL_TO_ALL };

static struct text_line rate_line(const json_t *figures) {
	return line_format(
		"%s records, %s of payload",
		human_rate(number_at(figures, "records_per_second")).text,
		human_bit_rate(number_at(figures, "payload_gbps") * 1e9).text);
}

static void show_interval(const void *arguments, const json_t *figures) {
	bench_show_interval(arguments, figures, rate_line(figures).text);
}

static void print_result(const json_t *result) {
	const json_t *network = json_object_get(result, "network");
	puts(rate_line(result).text);
	printf("%s, %s records, %s, %s; %s sent, %s resent\n", text_at(result, "pattern"),
	       human_size(integer_at(result, "record_size")).text,
	       human_many(integer_at(result, "channels"), "channel").text,
	       bench_path_line(result).text,
	       human_many(integer_at(network, "frames_sent"), "frame").text,
	       human_exact(integer_at(network, "frames_resent")).text);
	if (number_at(result, "cycles_per_frame") > 0)
		printf("%s frames, %.0f sender's cycles each\n",
		       human_rate(number_at(result, "frames_per_second")).text,
		       number_at(result, "cycles_per_frame"));
	if (text_at_is(result, "pattern", "one-to-one"))
		return;
	JSON_EACH (node, json_object_get(result, "nodes"))
		printf("  %s sends %s and receives %s\n", ESCAPED(text_at(node, "name")),
		       human_rate(number_at(node, "sent_per_second")).text,
		       human_rate(number_at(node, "received_per_second")).text);
}

static int run_node(struct job *job, uint32_t node, void *context) {
	const struct arguments *arguments = context;
	struct exchange_meter meter = {
		flag_seconds(arguments, "warm-up"), flag_seconds(arguments, "seconds"),
		flag_seconds(arguments, "interval"), show_interval, arguments};
	int status = bench_run_node(job, node, exchange_observe, &meter);
	metrics_release(meter.before);
	metrics_release(meter.shown);
	json_object_set_new(meter.result, "pattern", json_string(flag_text(arguments, "pattern")));
	return bench_report(arguments, meter.result, print_result, status);
}

// The names of the nodes from index `from` up to, but not including, `to`. A job with one node
// gives that node for any range.
static json_t *node_names(const struct job *job, size_t from, size_t to) {
	json_t *some = json_array();
	for (size_t i = min_u64(from, job->node_count - 1); i < to; i++)
		json_array_append_new(some, json_string(job->nodes[i].name));
	return some;
}

static json_t *exchange_stages(const struct arguments *arguments, const struct job *job) {
	const size_t count = job->node_count;
	const enum traffic_pattern pattern = flag_integer(arguments, "pattern");
	json_t *senders = node_names(job, pattern == INCAST, pattern == ONE_TO_ONE ? 1 : count);
	json_t *receivers = pattern == ONE_TO_ONE
		? node_names(job, 1, 2)
		: node_names(job, 0, pattern == INCAST ? 1 : count);
	json_int_t channels = flag_integer(arguments, "channels");
	if (!flag_given(arguments, "channels"))
		channels = (json_int_t)max_u64(channels, json_array_size(receivers));
	return json_pack(
		"[{sssssosI}{sssssosssssI}]", "name", "generate", "op", "generate", "nodes",
		senders, "record-size", flag_integer(arguments, "record-size"), "name", "discard",
		"op", "discard", "nodes", receivers, "from", "generate", "exchange", "hash",
		"parallelism", channels);
}

const struct bench_mode exchange_mode = {
	&bench_exchange_command, exchange_stages, .serve = bench_serve_stages,
	.server_flags = {"pattern", "record-size", "channels"}};

static int bench_exchange(const struct arguments *arguments, struct weir_error *error) {
	struct job *job = bench_job(arguments, &exchange_mode, error);
	uint64_t duration = flag_seconds(arguments, "warm-up") + flag_seconds(arguments, "seconds");
	return bench_launch(
		arguments, &exchange_mode, job, duration, run_node, (void *)arguments, error);
}

static const struct weir_option flags[] = {
	FLAG_NODE,
	BENCH_FLAGS,
	{"nodes", WEIR_INTEGER, .min = 2, .max = 64,
         .help = "Without JOB: how many; above 2 they use loopback"},
	{"pattern", WEIR_CHOICE, "one-to-one",
         (const char *const[]){"one-to-one", "incast", "all-to-all", NULL},
         .help = "The first node to the second, all others to the first, or all to all"},
	{"record-size", WEIR_SIZE, "100", .min = 16, .max = GIB, .help = "Key and value together"},
	{"channels", WEIR_INTEGER, "8", .min = 1, .max = PARALLELISM_MAX,
         .help = "Receiving tasks to hash into"},
	{"seconds", WEIR_NUMBER, "2", .min = 0.001, .max = 1e6, .help = "How long to measure"},
	{"warm-up", WEIR_NUMBER, "0.15", .max = 1e6, .help = HELP_WARM_UP},
	BENCH_FLAG_INTERVAL,
	{"dry-run", WEIR_BOOLEAN, .help = HELP_DRY_RUN},
	FLAG_JSON,
	{NULL},
};

const struct command bench_exchange_command = {
	.name = "bench exchange",
	.usage = "[JOB]",
	.help = "Measure records a second, against a server, between the job's nodes or over memif",
	.flags = flags,
	.run = bench_exchange,
};
