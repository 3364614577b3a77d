#pragma once

#include "dataplane/base/histogram.h"

#include <jansson.h>

// {"samples", "p50_us", ..., "max_us", "mean_us"} of a histogram of nanoseconds. Without samples
// the times are null.
json_t *round_trips_summary(const struct histogram *histogram);
// The buckets that are not empty, each as [microseconds at most, samples].
json_t *round_trips_buckets(const struct histogram *histogram);
