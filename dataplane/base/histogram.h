// Counts values in buckets no wider than 1/128 of the value, as HdrHistogram does. A zeroed one is
// empty.
#pragma once

#include "dataplane/base/units.h"

#define HISTOGRAM_BITS 7
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS)

struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, uint64_t value) {
	uint32_t shift = 63 - HISTOGRAM_BITS - __builtin_clzll(value | 1U << HISTOGRAM_BITS);
	histogram->buckets[(shift << HISTOGRAM_BITS) + (value >> shift)]++;
	histogram->count++;
	histogram->sum += value;
	histogram->max = max_u64(histogram->max, value);
}

// The highest value that the bucket stands for.
uint64_t histogram_bucket_top(uint32_t bucket);
// A value that at least this share of the samples do not exceed. 0 if there are none.
uint64_t histogram_quantile(const struct histogram *histogram, double share);
