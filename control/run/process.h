// Runs one node in this process: steps its controller on a real platform, between commands and
// signals.
#pragma once

#include "control/cluster/controller.h"
#include "control/run/stop_switch.h"

struct process_options {
	struct controller_options controller; // the replies are the process's own affair
	struct stop_switch *stop;
	// Gives monitor.about, before the workers start. May be NULL.
	json_t *(*describe)(const struct job *job, struct host *host);
	// Called on the control thread after each step, the last time with CONTROLLER_OVER. Returns
	// when it wants to be called again. May be NULL.
	uint64_t (*observe)(void *context, struct controller *controller);
	// Called with 0 or -1 once the tasks are closed, before the pools go. May be NULL.
	void (*ended)(void *context, int result);
	void *context;
	bool owns_heap; // weir is the program, not a library in another
};

// All but the first come with an error.
enum process_end {
	PROCESS_DONE,       // finished, or stopped at a checkpoint
	PROCESS_FAILED,     // and has told the peers that it could reach
	PROCESS_UNPREPARED, // before it touched the host, so it can be run again with a refusal
	PROCESS_UNHEARD,    // has no network, and so no way to tell its peers
};

// For a job that has been inspected, unless the options have a refusal.
enum process_end process_run(
	const struct job *job, uint32_t node, const struct process_options *options,
	struct weir_error *error);
