// Reads a node's counters on its control thread, without a word to the workers.
#pragma once

#include "control/metrics/reading.h"

struct meter {
	uint64_t *records_seen; // by the task's place in the execution
	bool with_channels;
};

// What reading_decode takes, less "time" and "triggered". NULL when out of memory.
json_t *meter_read(
	struct meter *meter, const struct execution *execution, struct platform *platform,
	uint64_t now);
// Before the next execution is read.
void meter_reset(struct meter *meter);
