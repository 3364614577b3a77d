#include "dataplane/base/histogram.h"

#include <math.h>

uint64_t histogram_bucket_top(uint32_t bucket) {
	uint32_t shift = max_u64(bucket >> HISTOGRAM_BITS, 1) - 1;
	return ((uint64_t)(bucket - (shift << HISTOGRAM_BITS) + 1) << shift) - 1;
}

uint64_t histogram_quantile(const struct histogram *histogram, double share) {
	uint64_t rank = max_u64((uint64_t)ceil(share * (double)histogram->count), 1);
	uint64_t seen = 0;
	for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		seen += histogram->buckets[bucket];
		if (seen >= rank)
			return min_u64(histogram_bucket_top(bucket), histogram->max);
	}
	return histogram->max;
}
