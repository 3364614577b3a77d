// Non-parametric statistics. Timings on a shared machine jump between levels, which would fool a
// t-test, so these assume no distribution.
#pragma once

#include <stdint.h>

struct estimate {
	double median;
	// The true median lies between `low` and `high` with this confidence, which is at least 95%
	// if there are six values or more.
	double low, high, confidence;
};

// Sorts the values, of which there is at least one.
struct estimate estimate_median(double *values, uint32_t count);

struct observation {
	double value;
	uint32_t stratum; // only observations of one stratum are compared with each other
	uint32_t group;
};

// Returns the p-value: the chance that groups differ this much if the group does not matter. It
// finds a small difference that most strata share, and a large one in a single stratum. Sorts the
// observations. It is seeded, so the same data gives the same answer. Returns 1 when out of memory.
double permutation_test(struct observation *observations, uint32_t count, uint32_t group_count);

void shuffle(uint32_t *items, uint32_t count, uint64_t *seed);
