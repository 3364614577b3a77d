// Runs one node in this process: its host, its workers' lcores, its chores and its control loop.
#pragma once

#include "control/cluster/member.h"
#include "drivers/host/alarm.h"

// Asks a node to stop, from any thread or a signal handler. Asking twice gives up the last
// checkpoint.
struct stop_switch {
	atomic_uint presses;
	atomic_uint lost_node; // if the press is for a node that has failed, its number plus one
	atomic_uint ringing;   // threads that may have the bell in hand
	struct bell *_Atomic bell;
};

static inline void stop_switch_press(struct stop_switch *stop) {
	stop->presses++;
	stop->ringing++;
	struct bell *bell = stop->bell;
	if (bell != NULL)
		bell_ring(bell);
	stop->ringing--;
}

struct process_options {
	struct member_options member; // the replies are the process's own affair
	struct stop_switch *stop;
	// Gives member_options.about, before the workers start. May be NULL.
	json_t *(*describe)(const struct job *job, struct host *host);
	// Called on the control thread after each step, the last time with MEMBER_OVER. Returns
	// when it wants to be called again. May be NULL.
	uint64_t (*observe)(void *context, struct member *member);
	// Called with the result once the tasks are closed, before the pools go. May be NULL.
	void (*ended)(void *context, int result);
	void *context;
};

// For a job that has been inspected. Returns 0 if it finished, or stopped at a checkpoint.
int process_run(
	const struct job *job, uint32_t node, const struct process_options *options,
	struct weir_error *error);
