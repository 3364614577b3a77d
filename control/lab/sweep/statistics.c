#include "control/lab/sweep/statistics.h"

#include <math.h>
#include <stdlib.h>

#define CONFIDENCE 0.95
#define PERMUTATIONS 40000
#define ENOUGH_HITS 2000     // by then the p-value is known to be large, and precise enough
#define RANGE_RATIO_MAX 1000 // keeps the statistic finite when a group's values are all equal
#define ROUNDING 1e-6        // statistics this close are equal

static int by_value(const void *a, const void *b) {
	return (*(const double *)a > *(const double *)b) -
		(*(const double *)a < *(const double *)b);
}

// How many values lie below the true median follows a binomial distribution.
struct estimate estimate_median(double *values, uint32_t count) {
	qsort(values, count, sizeof(*values), by_value);
	double term = pow(0.5, count), outside = 2 * term;
	uint32_t cut = 0;
	for (; outside + 2 * (term *= (double)(count - cut) / (cut + 1)) <= 1 - CONFIDENCE; cut++)
		outside += 2 * term;
	return (struct estimate){
		(values[(count - 1) / 2] + values[count / 2]) / 2, values[cut],
		values[count - 1 - cut], 1 - outside};
}

// SplitMix64.
static uint32_t random_below(uint32_t bound, uint64_t *seed) {
	uint64_t word = *seed += 0x9e3779b97f4a7c15;
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return (word >> 32) * bound >> 32;
}

void shuffle(uint32_t *items, uint32_t count, uint64_t *seed) {
	for (; count > 1; count--) {
		const uint32_t other = random_below(count, seed), last = items[count - 1];
		items[count - 1] = items[other];
		items[other] = last;
	}
}

static int by_stratum_and_value(const void *a, const void *b) {
	const struct observation *first = a, *second = b;
	return first->stratum != second->stratum ? (int)first->stratum - (int)second->stratum
						 : by_value(&first->value, &second->value);
}

static uint32_t stratum_size(const struct observation *first, uint32_t left) {
	uint32_t size = 1;
	while (size < left && first[size].stratum == first->stratum)
		size++;
	return size;
}

// Gives each sorted value its rank minus the stratum's middle rank. Ties share a rank.
static void rank(const struct observation *stratum, uint32_t count, double *ranks) {
	for (uint32_t first = 0, end = 0; first < count; first = end) {
		while (end < count && stratum[end].value == stratum[first].value)
			end++;
		for (uint32_t i = first; i < end; i++)
			ranks[i] = ((double)first + end - count) / 2;
	}
}

struct group {
	uint32_t size, seen;
	double rank_sum, least;
};

// How far the groups of one sorted stratum lie apart. `labels` gives each value's group, and
// `groups` is zeroed before and after.
//
// The first term is the Kruskal-Wallis statistic. It is bounded, so in a sum over many strata the
// noise of the others would hide even a tenfold difference in one. The second term grows with the
// difference: it compares the stratum's range with that of its widest group. An outlier, or runs
// that jump between two speeds, widen a group too, so they leave that term near 0.
static double separation(
	const struct observation *stratum, const double *ranks, const uint32_t *labels,
	uint32_t count, struct group *groups) {
	double squares = 0, widest = 0;
	for (uint32_t i = 0; i < count; i++)
		groups[labels[i]].size++;
	for (uint32_t i = 0; i < count; i++) {
		struct group *group = &groups[labels[i]];
		if (group->seen == 0)
			group->least = stratum[i].value;
		group->rank_sum += ranks[i];
		if (++group->seen == group->size) {
			squares += group->rank_sum * group->rank_sum / group->size;
			widest = fmax(widest, stratum[i].value - group->least);
			*group = (struct group){0};
		}
	}
	const double range = stratum[count - 1].value - stratum->value;
	const double ratio = range > 0 ? range / fmax(widest, range / RANGE_RATIO_MAX) : 1;
	return 12 * squares / count / (count + 1) + 2 * count * log(ratio);
}

struct test {
	const struct observation *observations;
	uint32_t count;
	double *ranks;
	uint32_t *labels;
	struct group *groups;
};

// The sum of the strata's separations. With a seed, each stratum's labels are shuffled first.
static double statistic(const struct test *test, uint64_t *seed) {
	double total = 0;
	for (uint32_t first = 0, size = 0; first < test->count; first += size) {
		const struct observation *stratum = test->observations + first;
		size = stratum_size(stratum, test->count - first);
		if (seed != NULL)
			shuffle(test->labels + first, size, seed);
		total += separation(
			stratum, test->ranks + first, test->labels + first, size, test->groups);
	}
	return total;
}

double permutation_test(struct observation *observations, uint32_t count, uint32_t group_count) {
	qsort(observations, count, sizeof(*observations), by_stratum_and_value);
	const struct test test = {
		observations, count, calloc(count + 1, sizeof(*test.ranks)),
		calloc(count + 1, sizeof(*test.labels)), calloc(group_count, sizeof(*test.groups))};
	uint32_t hits = 1, tries = 1;
	if (test.ranks != NULL && test.labels != NULL && test.groups != NULL) {
		for (uint32_t first = 0, size = 0; first < count; first += size) {
			size = stratum_size(observations + first, count - first);
			rank(observations + first, size, test.ranks + first);
		}
		for (uint32_t i = 0; i < count; i++)
			test.labels[i] = observations[i].group;
		const double observed = statistic(&test, NULL) - ROUNDING;
		for (uint64_t seed = 0; tries < PERMUTATIONS && hits < ENOUGH_HITS; tries++)
			hits += statistic(&test, &seed) >= observed;
	}
	free(test.ranks);
	free(test.labels);
	free(test.groups);
	return (double)hits / tries;
}
