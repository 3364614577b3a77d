// Decides which of a job's nodes this process is, and starts them all where they are all local.
#pragma once

#include "control/run/node_choice.h"

// Returns an exit status, having shown its own errors (see console_finish).
typedef int node_main(struct job *job, uint32_t node, void *context);

// Calls `function` for the chosen node. Failing one, and if all nodes are on this machine, calls it
// for each in a child process, and gives the worst status. Call it before any thread is started.
// Log lines are led by the node's name if there are several. Returns the exit status, or -1.
int launch(
	struct job *job, const char *name, node_main *function, void *context,
	struct weir_error *error);

// The second half of `launch`. SIGINT and SIGTERM are passed on, and children die with the parent.
// Once one has failed, the others get SIGTERM, and after 10 s SIGKILL. If the first may have told
// them itself, they get 3 s before that.
int launch_children(struct job *job, node_main *function, void *context, struct weir_error *error);

// In such a child, before it exits: why it failed, which it may not have been able to tell the
// others. Does nothing in any other process.
void launch_leave_cause(uint32_t node, const struct weir_error *cause);
// In such a child, the failure for which the parent has sent SIGTERM; else NULL. Signal-safe.
const struct weir_error *launch_failure(void);
