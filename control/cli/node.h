// What the commands that run a node share.
#pragma once

#include "control/run/process.h"

// From now on SIGINT and SIGTERM press this switch.
struct stop_switch *cli_catch_stop(void);

// Inspects the job for this node and runs it, with SIGINT and SIGTERM as its stop switch. Returns
// the exit status.
int cli_run_node(struct job *job, uint32_t node, struct process_options options);
