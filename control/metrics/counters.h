// One node's counters over all attempts of this process, for Prometheus. A reading's own counters
// start again at each recovery, some from zero and some from the checkpoint, and Prometheus would
// take the latter for new traffic.
#pragma once

#include "control/metrics/reading.h"

// Starts zeroed.
struct node_counters {
	struct reading *total;    // no counter in it ever falls; it has no channels
	struct reading *earlier;  // the total when this attempt began
	struct reading *baseline; // this attempt's first reading, taken before its tasks ran
};

// Without memory for a new total, the old one stays.
void node_counters_add(struct node_counters *counters, struct reading *reading);
void node_counters_end_attempt(struct node_counters *counters);
void node_counters_free(struct node_counters *counters);
