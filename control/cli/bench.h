// What the `weir bench` commands share.
#pragma once

#include "control/base/text.h"
#include "control/cli/command.h"
#include "control/cli/launch.h"
#include "control/cli/node.h"

#define BENCH_FLAG_MTU \
	{ "mtu", WEIR_INTEGER, .min = 576, .max = 9216, .help = "The same as -D network.mtu" }
#define BENCH_FLAGS \
	{"device", WEIR_TEXT, \
	 .help = "Without JOB: memif (the default), kernel for loopback, shared-memory, or " \
	         "net_null"}, \
		{"workers", WEIR_INTEGER, .min = 1, .max = NODE_WORKERS_MAX, \
	         .help = "Without JOB: workers, and so queues, on each node"}, \
		BENCH_FLAG_MTU
#define HELP_WARM_UP "Seconds of traffic that are not counted"
#define HELP_DRY_RUN "Check the placement, and show the time and memory needed"

// A flag that is a number of seconds, in nanoseconds.
uint64_t flag_seconds(const struct arguments *arguments, const char *name);

// Gives the list of stages, as in a job file, for a job that has none yet.
typedef json_t *bench_stages(const struct arguments *arguments, const struct job *job);
// The job of a command with BENCH_FLAGS: the nodes and settings of JOB, or else nodes on this
// machine, with the command's own stages. Unless -D says otherwise, workers spin and there is no
// web page. `stages` may be NULL.
struct job *
bench_job(const struct arguments *arguments, bench_stages *stages, struct weir_error *error);

// As `launch`. With --dry-run it only reports what a run of about `duration` would need. Frees the
// job. If `job` is NULL, `error` already says why.
int bench_launch(
	const struct arguments *arguments, struct job *job, uint64_t duration, node_main *function,
	void *context, struct weir_error *error);
// As cli_run_node, for a fresh job whose nodes report their testbeds. Only the first node observes.
int bench_run_node(
	struct job *job, uint32_t node, uint64_t (*observe)(void *, struct controller *),
	void *context);

// Prints and releases a node's result, which may be NULL: as JSON, or through `print` and followed
// by the testbeds. `status` is how the run ended; unless it is 0 the result is marked as partial.
// Returns the exit status.
int bench_report(
	const struct arguments *arguments, json_t *result, void (*print)(const json_t *result),
	int status);

// bench_raw_print.c: the result of `weir bench raw` for people, and one trial of it in a line.
void raw_print_result(const json_t *result);
struct text_line raw_trial_line(const json_t *result);
