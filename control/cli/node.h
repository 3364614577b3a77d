// What the commands that run a node share.
#pragma once

#include "control/cli/signals.h"
#include "control/run/process.h"

// Inspects the job for this node and runs it, with SIGINT and SIGTERM as its stop switch. Returns
// the exit status.
int cli_run_node(struct job *job, uint32_t node, struct process_options options);
// In place of that, for a node that cannot take part: shows the cause, and joins the others only to
// tell them, who would otherwise wait for it.
int cli_refuse(
	struct job *job, uint32_t node, struct process_options options, struct weir_error *cause);
