// Looks for the highest rate that passes, as RFC 2544's throughput test does. A failed trial's
// delivered rate is a good guess, so the search strides out from there and only then bisects.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SEARCH_TRIALS_MAX 24
#define SEARCH_PRECISION 0.005

// A zeroed one is ready for a first trial at the highest rate.
struct search {
	double passed; // the highest rate asked for that passed; 0 for none
	double failed; // the lowest that failed
	double stride;
	uint32_t trials;
};

// Takes a trial that asked for one rate (0 for no limit), `sent` at another and `delivered` a
// third. Returns the rate to ask for next, or 0 when the search is over.
double search_next(struct search *search, double asked, double sent, double delivered, bool passed);
