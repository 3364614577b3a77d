// Runs one cell of a sweep as `weir bench MODE`, in fresh processes.
#pragma once

#include "control/lab/sweep/sweep.h"
#include "control/run/stop_switch.h"

#define RUNNER_NODES_MAX 64

struct runner {
	const struct sweep *sweep;
	const char *launcher; // words to put before the command, such as "srun -N2"; may be NULL
	const struct stop_switch *stop;
	const char *nodes[RUNNER_NODES_MAX]; // each gets a process; with none, one process runs all
	uint32_t node_count;
};

// Returns the JSON that the first node printed, or JSON's null if that node is on another host. A
// dry run does not use the launcher. After a failure, `error` holds the child's message.
json_t *runner_run(
	const struct runner *runner, const struct sweep_cell *cell, bool dry,
	struct weir_error *error);
