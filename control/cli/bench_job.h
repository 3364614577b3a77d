// The job that a measuring command runs: the nodes and settings of JOB, or two nodes on this
// machine, with stages of the command's own.
#pragma once

#include "control/cli/command.h"

#define BENCH_FLAGS \
	{"device", WEIR_TEXT, \
	 .help = "Without JOB: memif (the default), kernel for loopback, or net_null"}, \
		{"workers", WEIR_INTEGER, .min = 1, .max = NODE_WORKERS_MAX, \
	         .help = "Without JOB: workers, and so queues, on each node"}, \
	{ \
		"mtu", WEIR_INTEGER, .min = 576, .max = 9216, .help = "The same as -D network.mtu" \
	}

// Gives the list of stages, as in a job file, for the array of node names.
typedef json_t *bench_stages(const struct arguments *arguments, json_t *names);

// For a command with BENCH_FLAGS. Unless -D says otherwise, workers spin and there is no web page.
// `stages` may be NULL.
struct job *
bench_job(const struct arguments *arguments, bench_stages *stages, struct weir_error *error);
