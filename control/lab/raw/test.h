// A whole raw test. The first node generates and the second counts or reflects.
#pragma once

#include "control/lab/raw/trial.h"

struct raw_test {
	struct trial trial; // its rate and link speed are filled in later
	uint8_t far_mac[6];
	struct rate rate;
	struct rate required; // an amount of 0 requires nothing
	double loss;          // the share that is tolerated
	bool search;
	uint64_t warm_up;
	uint64_t interval; // a long run is split into trials of this length; 0 for one trial
	// Called with the result of each trial of a search, and of each interval.
	void (*progress)(void *context, const json_t *result);
	void *context;
};

// On the first node, `result` gets what has been measured, even after a failure or a stop.
int raw_test_run(
	struct raw_test *test, const struct job *job, uint32_t node, const struct stop_switch *stop,
	json_t **result, struct weir_error *error);
