#include "drivers/connectors/committer/write_rate.h"

#include "dataplane/base/units.h"

#include <math.h>

#define FIRST_RECORD_TIME MILLISECOND
#define GROWTH_MAX 16
// A write lasts OVERHEAD_FACTOR times its overhead. A long overhead gets a smaller factor, as the
// write holds up checkpoints.
#define OVERHEAD_FACTOR 8
#define LONG_OVERHEAD_FACTOR 3
#define LONG_OVERHEAD_MARGIN (500 * MILLISECOND)
#define WRITES_PER_PROBE 16
#define PROBE_DIVISOR 4
#define SLOWDOWN_FACTOR 2
#define STALL_FACTOR 3

static double record_time(const struct write_rate *rate) {
	return rate->record_time > 0 ? rate->record_time : FIRST_RECORD_TIME;
}

uint64_t write_time_for(uint64_t target, uint64_t overhead) {
	return max_u64(
		target,
		min_u64(OVERHEAD_FACTOR * overhead,
	                LONG_OVERHEAD_FACTOR * overhead + LONG_OVERHEAD_MARGIN));
}

uint64_t write_rate_records_in(const struct write_rate *rate, uint64_t time) {
	return (uint64_t)fmax(fmin((double)time / record_time(rate), UINT32_MAX), 1);
}

uint64_t write_rate_next_size(const struct write_rate *rate, uint64_t time) {
	uint64_t records = write_rate_records_in(rate, time);
	// A write of one record cannot be made smaller, so it is compared with one of two.
	if (records == 1 && rate->last_records == 1)
		return 2;
	return rate->alike >= WRITES_PER_PROBE ? max_u64(records / PROBE_DIVISOR, 1) : records;
}

// Two writes give the overhead only if the target was equally fast for both. So one estimate can
// at most halve or double it.
static void estimate_overhead(struct write_rate *rate, uint64_t records, uint64_t time) {
	if (rate->last_records == 0 ||
	    max_u64(records, rate->last_records) < 2 * min_u64(records, rate->last_records)) {
		rate->alike++;
		return;
	}
	double slope = ((double)time - (double)rate->last_time) /
		((double)records - (double)rate->last_records);
	uint64_t estimate =
		min_u64((uint64_t)fmax((double)time - fmax(slope, 0) * (double)records, 0),
	                min_u64(time, rate->last_time));
	rate->overhead = rate->knows_overhead
		? clamp_u64(estimate, rate->overhead / 2, 2 * rate->overhead + MILLISECOND)
		: estimate;
	rate->knows_overhead = true;
	rate->alike = 0;
}

// A short write may be mostly overhead, so it can show only that the target is faster than was
// thought.
void write_rate_add_bound(
	struct write_rate *rate, uint64_t records, uint64_t time, uint64_t intended) {
	if (records > 0)
		rate->record_time =
			fmin(record_time(rate),
		             (double)max_u64(time, intended / GROWTH_MAX + 1) / (double)records);
}

void write_rate_add(struct write_rate *rate, uint64_t records, uint64_t time, uint64_t intended) {
	if (records == 0)
		return;
	if (time > intended)
		rate->record_time = (double)time / (double)records;
	else
		write_rate_add_bound(rate, records, time, intended);
	// If the target slowed down in the middle of this write, a comparison with it would take
	// the change for overhead.
	bool has_slowed = rate->last_records != 0 &&
		(double)time > SLOWDOWN_FACTOR * (double)rate->last_time *
				fmax((double)records / (double)rate->last_records, 1);
	// Its average also hides how slow the target is by now, so the next write starts small.
	if (has_slowed && time > STALL_FACTOR * intended)
		rate->record_time *= GROWTH_MAX;
	if (!has_slowed)
		estimate_overhead(rate, records, time);
	rate->last_records = has_slowed ? 0 : records;
	rate->last_time = time;
}
