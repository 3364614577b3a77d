// Runs one cell of a sweep as `weir bench MODE`, in fresh processes.
#pragma once

#include "control/lab/sweep/sweep.h"
#include "control/run/process.h"

struct runner {
	const struct sweep *sweep;
	const char *launcher; // words to put before the command, such as "srun -N2"; may be NULL
	const char *nodes; // names with commas between, each of which gets a process; may be NULL
	const struct stop_switch *stop;
};

// Gives what the first node printed, or JSON's null if that node is not here. A dry run stays on
// this machine. On failure the error is the process's own.
json_t *runner_run(const struct runner *runner, uint32_t cell, bool dry, struct weir_error *error);
