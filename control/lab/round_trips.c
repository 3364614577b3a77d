#include "control/lab/round_trips.h"

static json_t *microseconds(const struct histogram *histogram, uint64_t nanoseconds) {
	return histogram->count > 0 ? json_real((double)nanoseconds / MICROSECOND) : json_null();
}

json_t *round_trips_summary(const struct histogram *histogram) {
	static const struct {
		const char *name;
		double share;
	} quantiles[] = {{"min_us", 0},    {"p50_us", 0.5},    {"p90_us", 0.9},
	                 {"p99_us", 0.99}, {"p999_us", 0.999}, {"p9999_us", 0.9999},
	                 {"max_us", 1}};
	json_t *summary = json_pack("{sI}", "samples", (json_int_t)histogram->count);
	for (size_t i = 0; i < COUNT_OF(quantiles); i++)
		json_object_set_new(
			summary, quantiles[i].name,
			microseconds(histogram, histogram_quantile(histogram, quantiles[i].share)));
	json_object_set_new(
		summary, "mean_us",
		microseconds(histogram, histogram->sum / max_u64(histogram->count, 1)));
	return summary;
}

json_t *round_trips_buckets(const struct histogram *histogram) {
	json_t *buckets = json_array();
	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		if (histogram->buckets[i] > 0)
			json_array_append_new(
				buckets,
				json_pack(
					"[oI]", microseconds(histogram, histogram_bucket_top(i)),
					(json_int_t)histogram->buckets[i]));
	return buckets;
}
