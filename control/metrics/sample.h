// A reading of one node's counters, taken on the control thread and sent to the first node.
#pragma once

#include "control/cluster/execution.h"

// {"time", "first_record", "last_record", "stages": [...], "network": {...}}, with times in
// nanoseconds from `start`, the moment when the node's tasks began.
json_t *sample_execution(const struct execution *execution, uint64_t start, uint64_t now);
