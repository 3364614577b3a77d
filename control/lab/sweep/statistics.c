#include "control/lab/sweep/statistics.h"

#include <math.h>
#include <stdlib.h>

#define CONFIDENCE 0.95
#define PERMUTATIONS 40000
#define ENOUGH_HITS 2000 // by then the p-value is known to be large, and precise enough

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

// Replaces each sorted value by its rank minus the stratum's middle rank. Ties share a rank.
static void rank(struct observation *stratum, uint32_t count) {
	for (uint32_t first = 0, end = 0; first < count; first = end) {
		while (end < count && stratum[end].value == stratum[first].value)
			end++;
		for (uint32_t i = first; i < end; i++)
			stratum[i].value = ((double)first + end - count) / 2;
	}
}

static uint32_t stratum_size(const struct observation *first, uint32_t left) {
	uint32_t size = 1;
	while (size < left && first[size].stratum == first->stratum)
		size++;
	return size;
}

// The sum of the squares of each group's rank sum in each stratum. With a seed, each stratum's
// groups are shuffled first.
static double rank_statistic(
	const struct observation *all, uint32_t count, uint32_t *groups, double *sums,
	uint64_t *seed) {
	double total = 0;
	for (uint32_t first = 0, size = 0; first < count; first += size) {
		size = stratum_size(all + first, count - first);
		if (seed != NULL)
			shuffle(groups + first, size, seed);
		for (uint32_t i = first; i < first + size; i++)
			sums[groups[i]] += all[i].value;
		for (uint32_t i = first; i < first + size; i++) {
			total += sums[groups[i]] * sums[groups[i]];
			sums[groups[i]] = 0;
		}
	}
	return total;
}

double rank_test(struct observation *observations, uint32_t count, uint32_t group_count) {
	qsort(observations, count, sizeof(*observations), by_stratum_and_value);
	for (uint32_t first = 0, size = 0; first < count; first += size)
		rank(observations + first,
		     size = stratum_size(observations + first, count - first));
	uint32_t *groups = calloc(count + 1, sizeof(*groups));
	double *sums = calloc(group_count, sizeof(*sums));
	uint32_t hits = 1, tries = 1;
	if (groups != NULL && sums != NULL) {
		for (uint32_t i = 0; i < count; i++)
			groups[i] = observations[i].group;
		const double observed = rank_statistic(observations, count, groups, sums, NULL);
		for (uint64_t seed = 0; tries < PERMUTATIONS && hits < ENOUGH_HITS; tries++)
			hits += rank_statistic(observations, count, groups, sums, &seed) >=
				observed;
	}
	free(groups);
	free(sums);
	return (double)hits / tries;
}
