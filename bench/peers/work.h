// The work that every program in the comparison does, as weir's generate and discard do it: make a
// record, hash its key to one of 8 channels and write it once; at the far end, read each key.
#pragma once

#include "dataplane/operators/pattern.h"
#include "dataplane/record/key.h"
#include "drivers/host/clock.h"

#include <stdio.h>
#include <stdlib.h>

#define CHANNELS 8
#define WORK_BATCH 256
#define WORK_KEYS 1000000
#define WARM_UP (150 * MILLISECOND)

struct bin {
	uint8_t *at;
	uint8_t *end;
};

struct maker {
	struct pattern pattern;
	struct bin bins[CHANNELS];
	uint64_t next;
};

// Makes records until one finds its bin full, and returns that bin's channel.
static inline uint32_t make_records(struct maker *maker) {
	const uint32_t size = maker->pattern.record_size;
	const uint32_t batch = clamp_u64(32 * KIB / size, 1, WORK_BATCH);
	uint64_t keys[WORK_BATCH];
	uint8_t *values[WORK_BATCH];
	for (;;) {
		uint32_t channel = 0;
		uint32_t count = 0;
		pattern_keys(&maker->pattern, maker->next, batch, keys);
		for (; count < batch; count++) {
			channel = group_task(
				key_group((const uint8_t *)&keys[count], sizeof(*keys)), CHANNELS);
			struct bin *bin = &maker->bins[channel];
			uint8_t *at = bin->at;
			if ((uintptr_t)at + size > (uintptr_t)bin->end)
				break;
			bin->at = at + size;
			values[count] = mempcpy(at, &keys[count], sizeof(*keys));
		}
		pattern_fill(&maker->pattern, maker->next, count, values);
		maker->next += count;
		if (count < batch)
			return channel;
	}
}

struct meter {
	uint32_t record_size;
	uint64_t duration;
	uint64_t first_at;
	uint64_t start; // 0 while warming up
	uint64_t records;
	volatile uint64_t key_sum;
};

static inline void read_records(struct meter *meter, const uint8_t *records, size_t size) {
	uint64_t count = size / meter->record_size;
	uint64_t sum = 0;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t key = 0;
		memcpy(&key, records + i * meter->record_size, sizeof(key));
		sum += key;
	}
	meter->key_sum += sum;
	meter->records += count;
}

// Once the time is up, prints the rate as `weir bench exchange --json` does and returns true.
static inline bool meter_is_done(struct meter *meter) {
	uint64_t now = clock_now();
	if (meter->first_at == 0)
		meter->first_at = now;
	if (meter->start == 0 && now >= meter->first_at + WARM_UP) {
		meter->start = now;
		meter->records = 0;
	}
	if (meter->start == 0 || now < meter->start + meter->duration)
		return false;
	double rate = (double)meter->records * SECOND / (double)(now - meter->start);
	printf("{\"records_per_second\": %.0f, \"payload_gbps\": %.3f}\n", rate,
	       rate * meter->record_size * 8 / 1e9);
	fflush(stdout);
	return true;
}

static inline struct meter meter_from(const char *record_size, const char *seconds) {
	return (struct meter){
		strtoul(record_size, NULL, 10), (uint64_t)(strtod(seconds, NULL) * SECOND)};
}
