#include "dataplane/base/units.h"
#include "drivers/connectors/committer/write_rate.h"

#include <criterion/criterion.h>

#define TARGET (20 * MILLISECOND)

struct server {
	uint64_t overhead;
	uint64_t record_time;
};

struct outcome {
	double share; // of the time that went to records
	uint64_t longest;
};

static struct outcome write_often(struct write_rate *rate, struct server server, int writes) {
	uint64_t useful = 0;
	uint64_t longest = 0;
	for (int i = 0; i < writes; i++) {
		uint64_t intended = write_time_for(TARGET, rate->overhead);
		uint64_t records = write_rate_next_size(rate, intended);
		uint64_t time = server.overhead + records * server.record_time;
		write_rate_add(rate, records, time, intended);
		useful += records * server.record_time;
		longest = max_u64(longest, time);
	}
	return (struct outcome){
		(double)useful / (double)(useful + writes * server.overhead), longest};
}

// Each server is met from the start, and after each of the others.
Test(write_rate, keeps_writes_short_and_the_server_busy) {
	static const struct server servers[] = {
		{200 * MICROSECOND, 300},
		{200 * MICROSECOND, MILLISECOND},
		{200 * MICROSECOND, 100 * MILLISECOND},
		{15 * MILLISECOND, MICROSECOND},
		{80 * MILLISECOND, MICROSECOND},
		{80 * MILLISECOND, 10 * MILLISECOND}};
	for (size_t before = 0; before <= COUNT_OF(servers); before++) {
		for (size_t i = 0; i < COUNT_OF(servers); i++) {
			const struct server server = servers[i];
			struct write_rate rate = {0};
			if (before < COUNT_OF(servers))
				write_often(&rate, servers[before], 100);
			write_often(&rate, server, 200);
			struct outcome outcome = write_often(&rate, server, 100);
			cr_assert_gt(
				outcome.share, 0.8, "%zu after %zu: %f", i, before, outcome.share);
			cr_assert_leq(
				outcome.longest,
				TARGET + 9 * server.overhead + 2 * server.record_time,
				"%zu after %zu: %lu", i, before, outcome.longest);
		}
	}
}

Test(write_rate, falls_after_one_slow_write) {
	struct write_rate rate = {0};
	write_often(&rate, (struct server){MILLISECOND, 10 * MICROSECOND}, 50);
	const struct server slow = {MILLISECOND, MILLISECOND};
	cr_assert_gt(write_often(&rate, slow, 1).longest, 10 * TARGET);
	cr_assert_lt(write_often(&rate, slow, 50).longest, 2 * TARGET);
}

Test(write_rate, takes_no_slowdown_for_overhead) {
	const uint64_t intended = 500 * MILLISECOND;
	struct write_rate rate = {0};
	write_rate_add(&rate, 480, 480 * MILLISECOND, intended);
	write_rate_add(&rate, 480, (150 + 330 * 100) * MILLISECOND, intended);
	write_rate_add(&rate, 12, 1200 * MILLISECOND, intended);
	cr_assert_eq(write_time_for(intended, rate.overhead), intended);
	cr_assert_eq(write_rate_records_in(&rate, intended), 5);
}

Test(write_rate, follows_a_slowdown_at_any_point_of_a_write) {
	const uint64_t intended = 500 * MILLISECOND;
	for (uint64_t slow = 11; slow <= 500; slow++) {
		struct write_rate rate = {0};
		write_rate_add(&rate, 500, intended, intended);
		write_rate_add(&rate, 500, (500 - slow + slow * 100) * MILLISECOND, intended);
		cr_assert_leq(write_rate_next_size(&rate, intended), 10, "%lu slow records", slow);
	}
}

Test(write_rate, is_not_lowered_by_a_short_write_or_a_late_look) {
	struct write_rate rate = {0};
	write_often(&rate, (struct server){MILLISECOND, 10 * MICROSECOND}, 50);
	uint64_t records = write_rate_records_in(&rate, TARGET);
	write_rate_add(&rate, 1, MILLISECOND, TARGET);
	write_rate_add_bound(&rate, 10, SECOND, TARGET);
	cr_assert_eq(write_rate_records_in(&rate, TARGET), records);
}
