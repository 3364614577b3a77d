// Runs one node in this process: steps its controller on a real platform, between commands and
// signals.
#pragma once

#include "control/cluster/controller.h"
#include "control/run/stop_switch.h"

struct process_options {
	struct controller_options controller; // process_run sets `reply` and `context`
	struct stop_switch *stop;
	// Gives monitor.about, before the workers start. May be NULL.
	json_t *(*describe)(const struct job *job, struct host *host);
	// Called on the control thread after each step, the last time with CONTROLLER_OVER. Returns
	// when it wants to be called again. May be NULL.
	uint64_t (*observe)(void *context, struct controller *controller);
	// Called with 0 or -1 once the tasks are closed, before the mempools are freed. May be
	// NULL.
	void (*ended)(void *context, int result);
	void *context;
	bool owns_heap; // weir is the program, not a library in another
};

// Every value but PROCESS_DONE comes with an error.
enum process_end {
	PROCESS_DONE,       // finished, or stopped at a checkpoint
	PROCESS_FAILED,     // and told the peers that it could reach
	PROCESS_UNPREPARED, // failed before host set-up; it can run again to tell the peers
	PROCESS_NO_NETWORK, // failed with no way to tell the peers
};

// Call job_inspect first, unless options->controller.refusal is set.
enum process_end process_run(
	const struct job *job, uint32_t node, const struct process_options *options,
	struct weir_error *error);
