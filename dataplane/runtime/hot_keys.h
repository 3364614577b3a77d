// The keys that a task sees most, from a thin sample of its input (the Space-Saving sketch).
// The task's worker writes it; any thread may read it.
#pragma once

#include "dataplane/base/counter.h"

#include <weir.h>

#define HOT_KEYS 8
#define HOT_KEY_WORDS 5

struct hot_keys {
	counter version; // a seqlock: odd while a slot's key is being replaced
	counter samples; // halved periodically, with the counts, so that old samples decay
	struct hot_slot {
		counter identity; // the key's size and group
		counter count;    // an upper bound on the key's samples
		counter certain;  // a lower bound
		counter words[HOT_KEY_WORDS];
	} slots[HOT_KEYS];
};

struct hot_key {
	uint8_t start[HOT_KEY_WORDS * sizeof(uint64_t)];
	uint32_t size; // of the whole key
	double share;  // of the task's recent records, at least
};

void hot_keys_add(struct hot_keys *sketch, struct weir_record record);
// Gives the keys that have `least` of the samples or more, hottest first, and returns how many.
uint32_t hot_keys_read(const struct hot_keys *sketch, double least, struct hot_key keys[HOT_KEYS]);
