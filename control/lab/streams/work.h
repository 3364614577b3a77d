// The work of `weir bench streams`, which the programs that it is compared with do too: writing and
// checking every byte of a message, and timing the messages that arrive.
#pragma once

#include "drivers/os/clock.h"

#include <stdbool.h>

// The bytes depend on `number`, so a message that is lost, repeated or out of order is noticed.
void work_write(void *message, size_t size, uint64_t number);
bool work_check(const void *message, size_t size, uint64_t number);

// How many messages go between two readings of the clock.
static inline uint64_t work_batch(size_t message_size) {
	return clamp_u64(64 * KIB / max_u64(message_size, 1), 1, 256);
}

struct arrivals {
	uint64_t messages;
	uint64_t nanoseconds;
};

// The receiver does the timing, so that messages in a queue do not count as delivered.
struct arrival_meter {
	uint64_t warm_up;
	uint64_t duration;
	uint64_t batch;
	uint64_t started_at;
	uint64_t messages;
	uint64_t next_reading; // of the clock, as a number of messages
	// Since the start: at the last reading in the warm-up, and at the first after the duration.
	struct arrivals from, to;
};

struct arrival_meter arrival_meter_start(size_t message_size, uint64_t warm_up, uint64_t duration);
void arrival_meter_read_clock(struct arrival_meter *meter);
// What arrived after the warm-up, or all of it if nothing did.
struct arrivals arrival_meter_finish(struct arrival_meter *meter);

static inline void arrival_meter_count(struct arrival_meter *meter) {
	if (++meter->messages == meter->next_reading)
		arrival_meter_read_clock(meter);
}

static inline double arrivals_per_second(struct arrivals arrivals) {
	return (double)arrivals.messages * SECOND / (double)max_u64(arrivals.nanoseconds, 1);
}
