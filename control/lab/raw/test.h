// A whole raw test. The first node generates and the second counts or reflects.
#pragma once

#include "control/lab/raw/trial.h"

struct raw_test {
	struct trial trial; // but for its rate and link speed
	uint8_t far_mac[6];
	struct rate rate;
	struct rate required; // with an amount of 0, nothing is
	double loss;          // the share that is tolerated
	bool search;
	uint64_t warm_up;
	uint64_t interval; // into which a long run is cut; 0 for none
	// Shown each trial of a search, and each interval.
	void (*progress)(void *context, const json_t *result);
	void *context;
};

// On the first node, `result` gets what has been measured, even after a failure or a stop.
int raw_test_run(
	struct raw_test *test, const struct job *job, uint32_t node, const struct stop_switch *stop,
	json_t **result, struct weir_error *error);
