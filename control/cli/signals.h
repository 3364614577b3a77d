// SIGINT and SIGTERM in a process that runs nodes.
#pragma once

#include "control/run/stop_switch.h"

// For the time before a node starts, which an input that is slow to answer can make long. From now
// on they end the process at once, with the status of a stop: 0 if `resumable`, else 1. Unless
// `summary` is -1, the status is also written there as JSON.
void cli_catch_early_stop(bool resumable, int summary);

// From now on they press this switch instead.
struct stop_switch *cli_catch_stop(void);
