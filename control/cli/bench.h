// What the `weir bench` commands share.
#pragma once

#include "control/base/text.h"
#include "control/cli/access.h"
#include "control/cli/command.h"
#include "control/cli/launch.h"
#include "control/cli/node.h"

#define BENCH_FLAG_MTU \
	{ "mtu", WEIR_INTEGER, .min = 576, .max = 9216, .help = "The same as -D network.mtu" }
#define BENCH_FLAG_DEVICE \
	{ \
		"device", WEIR_TEXT, \
			.help = "memif (the default), kernel, shared-memory or net_null; with " \
				"--to, " \
				"kernel (the default) or any other" \
	}
#define BENCH_FLAGS_TO \
	{"to", WEIR_TEXT, .help = "Measure against the `weir bench server` at this HOST[:port]"}, \
		{"from", WEIR_TEXT, \
	         .help = "With --to: this side's address, which only a DPDK device needs"}, \
		FLAG_KEY_FILE, FLAG_TRUSTED_NETWORK
#define BENCH_FLAGS \
	BENCH_FLAGS_TO, BENCH_FLAG_DEVICE, \
		{"workers", WEIR_INTEGER, .min = 1, .max = NODE_WORKERS_MAX, \
	         .help = "Without JOB: workers, and so queues, on each node"}, \
		BENCH_FLAG_MTU
#define BENCH_FLAG_INTERVAL \
	{ \
		"interval", WEIR_NUMBER, "1", \
			.max = 1e6, .help = "Seconds between lines of progress; 0 for none" \
	}
#define HELP_WARM_UP "Seconds of traffic that are not counted"
#define HELP_DRY_RUN "Check the placement, and show the time and memory needed"

// A flag that is a number of seconds, in nanoseconds.
uint64_t flag_seconds(const struct arguments *arguments, const char *name);

// One of the commands that measure.
struct bench_mode {
	const struct command *command;
	// Gives the list of stages, as in a job file, for a job that has none yet. May be NULL.
	json_t *(*stages)(const struct arguments *arguments, const struct job *job);
	const struct weir_operator *const *operators; // of those stages; NULL for the usual ones
	bool takes_node_settings;                     // -D may name settings of weir-transport.h
	// What a bench server runs as the second node. Its context is the struct arguments, which
	// has only the flags in `server_flags`.
	node_main *serve;
	const char *server_flags[4]; // ends with NULL
};

extern const struct bench_mode exchange_mode, latency_mode, raw_mode, rfc2544_mode, streams_mode;

// The job of a command with BENCH_FLAGS, with the mode's own stages. It has the nodes and settings
// of JOB; or with --to, this node and the server; or else nodes on this machine.
struct job *bench_job(
	const struct arguments *arguments, const struct bench_mode *mode, struct weir_error *error);
// The same for the text or path in `arguments->job`. Unless -D says otherwise, workers spin and
// there is no web page.
struct job *bench_load_job(
	const struct arguments *arguments, const struct bench_mode *mode, struct weir_error *error);
// Whether the -D names a setting of weir-transport.h that jobs do not have.
bool is_only_for_nodes(const char *override);
// Releases `value`, and gives its text for the caller to free. JSON is valid YAML.
char *yaml_of(json_t *value, struct weir_error *error);

// Checks that the nodes on this machine, or the one with this name, can be placed as asked.
int bench_check_placements(const struct job *job, const char *name, struct weir_error *error);
// As `launch`, or with --to runs the first node once the server has agreed. With --dry-run it only
// reports what a run of about `duration` would need. Frees the job. If `job` is NULL, `error`
// already says why.
int bench_launch(
	const struct arguments *arguments, const struct bench_mode *mode, struct job *job,
	uint64_t duration, node_main *function, void *context, struct weir_error *error);
// As cli_run_node, for a fresh job whose nodes report their testbeds. Only the first node observes.
int bench_run_node(
	struct job *job, uint32_t node, uint64_t (*observe)(void *, struct controller *),
	void *context);

// For bench_mode.serve, where the second node only runs its stages.
node_main bench_serve_stages;

// The "name=value" texts with which weir_node_open would open the job's node, as a JSON list.
json_t *bench_node_settings(const struct job *job, uint32_t node);
// As weir_node_open. Releases the list, in which later texts win.
int bench_open_node(const char *address, json_t *settings, struct weir_node **node);

// Shows the figures of one interval, which have the seconds since the start as "elapsed". They go
// to stdout as JSON if --json and --interval are both given, and otherwise `line` goes to stderr.
void bench_show_interval(
	const struct arguments *arguments, const json_t *figures, const char *line);
// A result's "device" and, if that carries packets, their size and their check.
struct text_line bench_path_line(const json_t *result);
// Prints and releases a node's result, which may be NULL: as JSON, or through `print` and followed
// by the testbeds. `status` is how the run ended; unless it is 0 the result is marked as partial.
// Returns the exit status.
int bench_report(
	const struct arguments *arguments, json_t *result, void (*print)(const json_t *result),
	int status);
