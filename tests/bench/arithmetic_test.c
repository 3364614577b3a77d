// The parts of the benchmarks that need no traffic.
#include "control/lab/raw/search.h"
#include "control/lab/raw/traffic.h"
#include "control/lab/streams/work.h"
#include "control/lab/sweep/statistics.h"
#include "dataplane/base/histogram.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Test(histogram, quantiles_are_never_low_and_within_a_percent) {
	static struct histogram histogram;
	cr_assert_eq(histogram_quantile(&histogram, 0.5), 0);
	for (uint64_t value = 1; value <= 100000; value++)
		histogram_add(&histogram, value * 37);
	const double shares[] = {0, 0.001, 0.5, 0.99, 0.999, 1};
	for (size_t i = 0; i < COUNT_OF(shares); i++) {
		const double exact = fmax(ceil(shares[i] * 100000), 1) * 37;
		const double got = (double)histogram_quantile(&histogram, shares[i]);
		cr_assert(
			got >= exact && got <= exact * 1.01, "%g: %g for %g", shares[i], got,
			exact);
	}
	histogram_add(&histogram, UINT64_MAX);
	cr_assert_eq(histogram_quantile(&histogram, 1), UINT64_MAX);
}

Test(raw_stream, agrees_with_a_full_record_under_loss_reordering_and_repeats) {
	enum { FRAMES = 5 * RAW_WINDOW };
	static struct raw_stream stream;
	static bool seen[FRAMES];
	srandom(1);
	for (uint64_t head = 0, next = 0; head < FRAMES;
	     head += random() % 5000 == 0 ? random() % 900 : random() % 8 != 0) {
		const uint64_t number =
			random() % 4 != 0 ? head : head - min_u64(head, random() % 3000);
		const enum raw_count wanted = seen[number] ? RAW_DUPLICATES
			: number < next                    ? RAW_REORDERED
							   : RAW_RECEIVED;
		cr_assert_eq(raw_stream_add(&stream, number), wanted, "frame %lu", number);
		seen[number] = true;
		next = max_u64(next, number + 1);
	}
	cr_assert_eq(raw_stream_add(&stream, UINT64_C(1) << 60), RAW_RECEIVED);
	cr_assert_eq(raw_stream_add(&stream, FRAMES), RAW_REORDERED);
}

// A path that loses frames above `capacity`, and under overload delivers only `collapse` of it.
static double search_path(double capacity, double collapse) {
	const double generator = 1e7;
	struct search search = SEARCH_FOR_RATE;
	double best = 0, asked = 0;
	do {
		const double sent = asked > 0 ? asked : generator;
		const bool passed = sent <= capacity;
		best = passed ? fmax(best, sent) : best;
		asked = search_next(
			&search, asked, sent, passed ? sent : fmin(sent, capacity * collapse),
			passed);
	} while (asked > 0);
	return best;
}

Test(search, finds_the_capacity_however_overload_misleads) {
	const double collapses[] = {0.05, 0.7, 1, 1.3, 100};
	for (size_t i = 0; i < COUNT_OF(collapses); i++) {
		const double found = search_path(812345, collapses[i]);
		cr_assert(found <= 812345 && found >= 812345 * 0.99, "%g: %g", collapses[i], found);
	}
	cr_assert_eq(search_path(2e7, 1), 1e7);
	cr_assert_eq(search_path(0, 0), 0);
}

Test(rates, mean_what_testers_mean) {
	const struct {
		const char *text;
		double frames;
	} rates[] = {{"max", 0},         {"1.5M", 1.5e6},        {"1.5 Mpps", 1.5e6},
	             {"200k/s", 2e5},    {"100Gbps", 148809524}, {"10 Gb/s", 14880952},
	             {"1gbit", 1488095}, {"50%", 74404762}};
	struct weir_error error;
	struct frame_mix mix;
	struct rate rate;
	cr_assert_eq(
		frame_mix_parse(&mix, "64", &(struct node){.ip = ip_from_v4(1)}, 1500, &error), 0);
	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		cr_assert_eq(
			rate_parse(&rate, "--rate", rates[i].text, &error), 0, "%s", error.text);
		cr_assert_float_eq(
			rate_resolve(rate, &mix, 100000000000, &error), rates[i].frames, 1, "%s",
			rates[i].text);
	}
	cr_assert_lt(rate_resolve(rate, &mix, 0, &error), 0);
	const char *const bad[] = {"", "0", "-5", "10G", "10GB/s", "120%", "fast", "1,5M"};
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		cr_assert_eq(rate_parse(&rate, "--rate", bad[i], &error), -1, "%s", bad[i]);
	cr_assert_eq(
		frame_mix_parse(
			&mix, "1522", &(struct node){.ip = ip_from_v4(1), .vlan = 7}, 1500, &error),
		0);
	cr_assert_eq(
		frame_mix_parse(&mix, "1519", &(struct node){.ip = ip_from_v4(1)}, 1500, &error),
		-1);
	cr_assert_eq(
		frame_mix_parse(&mix, "IMIX", &(struct node){.ip = ip_from_v4(1)}, 1500, &error),
		0);
	cr_assert_float_eq(mix.mean, (7 * 64 + 4 * 594 + 1518) / 12.0, 1e-9);
	cr_assert_eq(frame_mix_parse(&mix, "64", &(struct node){0}, 1500, &error), 0);
	cr_assert_eq(mix.sizes[0], 80, "over IPv6");
}

Test(statistics, the_interval_of_a_median_is_the_textbook_one) {
	double values[20];
	for (int i = 0; i < 20; i++)
		values[i] = 20 - i;
	const struct estimate estimate = estimate_median(values, 20);
	cr_assert(estimate.median == 10.5 && estimate.low == 6 && estimate.high == 15);
	cr_assert_float_eq(estimate.confidence, 0.9586, 1e-4);
	cr_assert_float_eq(estimate_median(values, 5).confidence, 0.9375, 1e-9);
}

static double speed_of_run(uint32_t slow_percent) {
	const double level = random() % 100 < slow_percent ? 1 : 5;
	return level + (double)(random() % 1000) / 2e4;
}

// Two strata far apart, each with two groups of seven runs that jump between two speeds.
static double chance_with(double factor, uint32_t slow_percent) {
	struct observation all[28];
	for (uint32_t i = 0; i < COUNT_OF(all); i++) {
		const uint32_t stratum = i / 14, group = i % 2;
		const double speed = speed_of_run(slow_percent);
		all[i] = (struct observation){
			speed * (stratum ? 100 : 1) * (group ? factor : 1), stratum, group};
	}
	return permutation_test(all, COUNT_OF(all), 2);
}

Test(statistics, noise_rarely_looks_like_a_difference_and_a_difference_does) {
	srandom(2);
	int alarms = 0, found = 0;
	for (int i = 0; i < 200; i++)
		alarms += chance_with(1, 50) <= 0.01;
	for (int i = 0; i < 10; i++)
		found += chance_with(1.05, 0) <= 0.01;
	cr_assert_leq(alarms, 5);
	cr_assert_eq(found, 10);
	struct observation apart[10];
	for (uint32_t i = 0; i < COUNT_OF(apart); i++)
		apart[i] = (struct observation){i, 0, i / 5};
	cr_assert_float_eq(permutation_test(apart, COUNT_OF(apart), 2), 2.0 / 252, 0.0015);
}

// Eight strata with two groups of five runs. `factor` applies to one group of the first stratum.
static double chance_among_strata(double factor, uint32_t slow_percent) {
	struct observation all[80];
	for (uint32_t i = 0; i < COUNT_OF(all); i++) {
		const uint32_t stratum = i / 10, group = i % 2;
		all[i] = (struct observation){
			speed_of_run(slow_percent) * (stratum + 1) *
				(stratum == 0 && group == 0 ? factor : 1),
			stratum, group};
	}
	return permutation_test(all, COUNT_OF(all), 2);
}

Test(statistics, strata_with_no_difference_neither_hide_one_nor_raise_alarms) {
	srandom(3);
	int alarms = 0, suspicions = 0, found = 0;
	for (uint32_t i = 0; i < 500; i++) {
		const double chance = chance_among_strata(1, i % 5 * 10);
		alarms += chance <= 0.01;
		suspicions += chance <= 0.05;
	}
	for (int i = 0; i < 10; i++)
		found += chance_among_strata(1.5, 0) <= 0.01;
	// 5 and 25 are expected, and these bounds are two standard deviations above.
	cr_assert_leq(alarms, 9);
	cr_assert_leq(suspicions, 35);
	cr_assert_eq(found, 10);
}

Test(stream_work, any_wrong_byte_or_number_is_noticed) {
	uint8_t message[300];
	for (size_t size = 1; size < sizeof(message); size++) {
		message[size] = 0xA5;
		work_write(message, size, 7);
		cr_assert(work_check(message, size, 7) && message[size] == 0xA5);
		cr_assert_not(work_check(message, size, 8));
		for (size_t at = 0; at < size; at++) {
			message[at] ^= 0x10;
			cr_assert_not(work_check(message, size, 7), "byte %zu of %zu", at, size);
			message[at] ^= 0x10;
		}
	}
}
