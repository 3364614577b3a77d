#include "control/base/human.h"
#include "control/base/json.h"
#include "control/cli/bench.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/signals.h"
#include "control/lab/streams/session.h"
#include "dataplane/format/text.h"
#include "dataplane/record/key.h"
#include "drivers/os/affinity.h"

#include <errno.h>
#include <stdlib.h>

static void print_round_trips(const json_t *result, const char *key, const char *label) {
	const json_t *times = json_object_get(result, key);
	if (times != NULL)
		printf("round trip %s: p50 %.2f us, p99 %.2f us, %s\n", label,
		       number_at(times, "p50_us"), number_at(times, "p99_us"),
		       human_many(integer_at(times, "samples"), "sample").text);
}

static void print_result(const json_t *result) {
	const json_t *stalled = json_object_get(result, "beside_stalled");
	if (integer_at(result, "messages") > 0)
		printf("%s messages, %s of payload, on %s\n",
		       human_rate(number_at(result, "messages_per_second")).text,
		       human_bit_rate(number_at(result, "payload_gbps") * 1e9).text,
		       human_many(integer_at(result, "streams"), "stream").text);
	if (stalled != NULL)
		printf("%.0f%% of that rate beside %s\n", number_at(stalled, "share") * 100,
		       human_many(integer_at(stalled, "streams"), "stalled stream").text);
	print_round_trips(result, "round_trip", "when busy");
	print_round_trips(result, "idle_round_trip", "after a pause");
	print_round_trips(result, "new_stream_round_trip", "on a new stream");
	if (json_object_get(result, "new_stream_extra_us") != NULL)
		printf("a new stream adds %.2f us\n", number_at(result, "new_stream_extra_us"));
	printf("%s messages, %s; the node started in %.2f ms\n",
	       human_size(integer_at(result, "message_size")).text, bench_path_line(result).text,
	       number_at(result, "node_start_ms"));
}

static void show_interval(const void *arguments, const json_t *figures) {
	const double round_trips = number_at(figures, "round_trips_per_second");
	const struct text_line line = round_trips > 0
		? line_format("%s round trips", human_rate(round_trips).text)
		: line_format(
			  "sent %s messages, %s of payload",
			  human_rate(number_at(figures, "messages_per_second")).text,
			  human_bit_rate(number_at(figures, "payload_gbps") * 1e9).text);
	bench_show_interval(arguments, figures, line.text);
}

// The job has taken these in, and the node gets them from there.
static bool is_in_job(const char *override) {
	return text_after(override, "nodes.") != NULL || text_after(override, "name=") != NULL ||
		text_after(override, "network.connect-timeout=") != NULL;
}

// Two nodes on memif find each other by their addresses, so those are made from the job's name.
static struct ip_address node_ip(const struct job *job, uint32_t index) {
	if (job->nodes[index].device_kind != DEVICE_MEMIF)
		return job->nodes[index].ip;
	return ip_from_v4(
		10U << 24 | key_group((const uint8_t *)job->name, strlen(job->name)) << 8 |
		(index + 1));
}

// A list of "name=value" texts for weir_node_open. Later ones win.
static json_t *
node_settings(const struct arguments *arguments, const struct job *job, uint32_t index, int cpu) {
	const struct settings *settings = &job->settings;
	json_t *texts = bench_node_settings(job, index);
	json_array_append_new(texts, json_sprintf("cpus=%d", cpu));
	if (!settings->network.mtu_derived)
		json_array_append_new(
			texts, json_sprintf("network.mtu=%u", (unsigned)settings->network.mtu));
	json_array_append_new(
		texts,
		json_sprintf(
			"network.shared-memory=%s",
			settings->network.shared_memory ? "true" : "false"));
	for (size_t i = 0; i < arguments->job.override_count; i++)
		if (!is_in_job(arguments->job.overrides[i]))
			json_array_append_new(texts, json_from_text(arguments->job.overrides[i]));
	return texts;
}

static int open_node(
	struct stream_session *session, const struct arguments *arguments, const struct job *job,
	uint32_t index, uint64_t *start_time) {
	const struct node *node = &job->nodes[index];
	const int cpu = node->cpus != NULL ? pin_to_cpu((int)strtol(node->cpus, NULL, 10))
					   : pin_to_allowed_cpu(index);
	if (cpu < 0)
		return weir_fail(
			session->error, "cannot run on the node's CPU: %s", strerror(errno));
	const struct ip_text address =
		ip_prefix_port_text(node_ip(job, index), node->prefix, node->udp);
	const uint64_t before = clock_now();
	const int result = AWAIT(
		session,
		bench_open_node(
			address.text, node_settings(arguments, job, index, cpu), &session->node));
	*start_time = clock_now() - before;
	return result;
}

static int run_client(
	struct stream_session *session, const struct arguments *arguments, const struct job *job,
	uint64_t start_time) {
	const struct ip_text server = ip_port_text(node_ip(job, 1), job->nodes[1].udp);
	const struct stream_trial trial = {
		server.text,
		flag_integer(arguments, "measure"),
		{flag_integer(arguments, "message-size"), flag_integer(arguments, "streams"),
	         flag_seconds(arguments, "warm-up"), flag_seconds(arguments, "seconds")},
		flag_integer(arguments, "in-place"),
		flag_seconds(arguments, "pause"),
		flag_integer(arguments, "stalled"),
		flag_seconds(arguments, "interval"),
		show_interval,
		arguments,
		{job->nodes[0].name, job->nodes[1].name}};
	json_t *result = json_object();
	int status = stream_client_run(session, &trial, result) < 0 ? console_report(session->error)
								    : session->stop->presses > 0;
	if (json_object_size(result) == 0) {
		json_decref(result);
		return status;
	}
	json_object_update_new(
		result,
		json_pack(
			"{so sI sI sb so sb}", "node_start_ms", json_milliseconds(start_time),
			"message_size", (json_int_t)trial.order.message_size, "streams",
			(json_int_t)trial.order.streams, "in_place", trial.in_place, "device",
			json_from_text(job_path_name(job, job->nodes)), "encrypted",
			job_path_is_encrypted(job)));
	return bench_report(arguments, result, print_result, status);
}

static int run_node(struct job *job, uint32_t index, void *context) {
	struct weir_error error = {WEIR_FAILED};
	struct stream_session session = {.stop = cli_catch_stop(), .error = &error};
	uint64_t start_time = 0;
	int status = 0;
	if (open_node(&session, context, job, index, &start_time) < 0) {
		launch_record_failure(index, &error);
		return console_report(&error);
	}
	const struct ip_text client = ip_port_text(node_ip(job, 0), job->nodes[0].udp);
	if (index == 1 && job->bench_token != 0) {
		session.client = client.text;
		session.connect_by = clock_now() + job->settings.network.connect_timeout;
	}
	if (index == 0)
		status = run_client(&session, context, job, start_time);
	else if (stream_server_run(&session) < 0)
		status = console_report(&error);
	// The client has had every answer, so it has nothing to wait for.
	if (index == 0 || status != 0)
		weir_node_shutdown(session.node);
	weir_node_close(session.node);
	free(session.buffer);
	return status;
}

const struct bench_mode streams_mode = {
	&bench_streams_command, .takes_node_settings = true, .serve = run_node};

static int bench_streams(const struct arguments *arguments, struct weir_error *error) {
	struct job *job = bench_job(arguments, &streams_mode, error);
	if (job != NULL && (job->node_count != 2 || job->worker_count != 2)) {
		job_free(job);
		return weir_reject(error, "bench streams needs two nodes, with one worker each");
	}
	return bench_launch(arguments, &streams_mode, job, 0, run_node, (void *)arguments, error);
}

static const struct weir_option flags[] = {
	FLAG_NODE,
	BENCH_FLAGS_TO,
	BENCH_FLAG_DEVICE,
	BENCH_FLAG_MTU,
	{"measure", WEIR_CHOICE, "rate",
         (const char *const[]){"rate", "round-trip", "idle", "new-stream", "stalled", "all", NULL},
         .help = "What to measure"},
	{"message-size", WEIR_SIZE, "1KiB", .max = GIB, .help = "Also of a request and a response"},
	{"streams", WEIR_INTEGER, "1", .min = 1, .max = BENCH_STREAMS_MAX,
         .help = "Streams that share the rate"},
	{"in-place", WEIR_BOOLEAN, .help = "For the rate, use weir_stream_reserve and not a copy"},
	{"pause", WEIR_NUMBER, "0.01", .min = 1e-6, .max = 60,
         .help = "Seconds before each idle round trip"},
	{"stalled", WEIR_INTEGER, "8", .min = 1, .max = BENCH_STREAMS_MAX,
         .help = "Streams that are not read, for --measure stalled"},
	{"seconds", WEIR_NUMBER, "1", .min = 0.001, .max = 1e6,
         .help = "How long each measurement takes"},
	{"warm-up", WEIR_NUMBER, "0.15", .max = 1e6, .help = HELP_WARM_UP},
	BENCH_FLAG_INTERVAL,
	FLAG_JSON,
	{NULL},
};

const struct command bench_streams_command = {
	.name = "bench streams",
	.usage = "[JOB]",
	.help = "Measure messages a second and round trips on the transport library",
	.flags = flags,
	.run = bench_streams,
};
