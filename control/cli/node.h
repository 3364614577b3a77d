// What the commands that run a node share.
#pragma once

#include "control/cli/signals.h"
#include "control/run/process.h"

// Inspects the job for this node and runs it, with SIGINT and SIGTERM as its stop switch. Returns
// the exit status.
int cli_run_node(struct job *job, uint32_t node, struct process_options options);
// For a node that cannot run: shows the cause, and connects to the other nodes only to tell them,
// so that they do not wait for it. Returns the exit status.
int cli_refuse(
	struct job *job, uint32_t node, struct process_options options, struct weir_error *cause);
