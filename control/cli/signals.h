// SIGINT and SIGTERM in a process that runs nodes.
#pragma once

#include "control/run/stop_switch.h"

// For the time before a node starts, which can be long if an input is slow to answer. From now on
// the signals end the process at once, with status 0 if `resumable` and 1 otherwise. Unless
// `summary` is -1, the status is also written to that descriptor as JSON.
void cli_catch_early_stop(bool resumable, int summary);

// From now on the signals ask the node to stop, through the stop_switch that this returns.
struct stop_switch *cli_catch_stop(void);
