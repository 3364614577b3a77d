#include "dataplane/runtime/hot_keys.h"

#include "dataplane/base/units.h"
#include "dataplane/record/key.h"

#include <stdlib.h>

#define SAMPLES_MAX 2048
#define SAMPLES_MIN 32
#define READ_TRIES 8

static void decay(struct hot_keys *sketch) {
	counter_set(&sketch->samples, counter_get(&sketch->samples) / 2);
	for (struct hot_slot *slot = sketch->slots; slot < sketch->slots + HOT_KEYS; slot++) {
		counter_set(&slot->count, counter_get(&slot->count) / 2);
		counter_set(&slot->certain, counter_get(&slot->certain) / 2);
	}
}

static bool holds(const struct hot_slot *slot, uint64_t identity, const uint64_t *words) {
	bool same = counter_get(&slot->identity) == identity;
	for (int i = 0; same && i < HOT_KEY_WORDS; i++)
		same = counter_get(&slot->words[i]) == words[i];
	return same;
}

// The fences pair with those in copy_slots.
static void replace_key(
	struct hot_keys *sketch, struct hot_slot *slot, uint64_t identity, const uint64_t *words) {
	counter_add(&sketch->version, 1);
	atomic_thread_fence(memory_order_release);
	counter_set(&slot->identity, identity);
	counter_set(&slot->certain, 0);
	for (int i = 0; i < HOT_KEY_WORDS; i++)
		counter_set(&slot->words[i], words[i]);
	atomic_thread_fence(memory_order_release);
	counter_add(&sketch->version, 1);
}

void hot_keys_add(struct hot_keys *sketch, struct weir_record record) {
	if (record.key_size == 0)
		return;
	uint64_t words[HOT_KEY_WORDS] = {0};
	uint64_t identity =
		(uint64_t)key_group(record.key, record.key_size) << 32 | record.key_size;
	memcpy(words, record.key, min_u64(record.key_size, sizeof(words)));
	if (counter_get(&sketch->samples) >= SAMPLES_MAX)
		decay(sketch);
	struct hot_slot *coldest = sketch->slots;
	struct hot_slot *slot = sketch->slots;
	for (; slot < sketch->slots + HOT_KEYS && !holds(slot, identity, words); slot++)
		if (counter_get(&slot->count) < counter_get(&coldest->count))
			coldest = slot;
	if (slot == sketch->slots + HOT_KEYS)
		replace_key(sketch, slot = coldest, identity, words);
	counter_add(&sketch->samples, 1);
	counter_add(&slot->count, 1);
	counter_add(&slot->certain, 1);
}

// False if the writer replaced a key meanwhile.
static bool copy_slots(const struct hot_keys *sketch, struct hot_key keys[HOT_KEYS]) {
	uint64_t version = counter_get(&sketch->version);
	atomic_thread_fence(memory_order_acquire);
	uint64_t samples = max_u64(counter_get(&sketch->samples), 1);
	for (int i = 0; i < HOT_KEYS; i++) {
		const struct hot_slot *slot = &sketch->slots[i];
		keys[i].size = (uint32_t)counter_get(&slot->identity);
		keys[i].share =
			(double)min_u64(counter_get(&slot->certain), samples) / (double)samples;
		for (size_t place = 0; place < HOT_KEY_WORDS; place++) {
			uint64_t word = counter_get(&slot->words[place]);
			memcpy(keys[i].start + place * sizeof(word), &word, sizeof(word));
		}
	}
	atomic_thread_fence(memory_order_acquire);
	return version % 2 == 0 && version == counter_get(&sketch->version);
}

static int hotter_first(const void *a, const void *b) {
	double gap = ((const struct hot_key *)b)->share - ((const struct hot_key *)a)->share;
	return (gap > 0) - (gap < 0);
}

uint32_t hot_keys_read(const struct hot_keys *sketch, double least, struct hot_key keys[HOT_KEYS]) {
	if (counter_get(&sketch->samples) < SAMPLES_MIN)
		return 0;
	for (int tries = 1; !copy_slots(sketch, keys); tries++)
		if (tries == READ_TRIES)
			return 0;
	qsort(keys, HOT_KEYS, sizeof(*keys), hotter_first);
	uint32_t count = 0;
	while (count < HOT_KEYS && keys[count].size > 0 && keys[count].share >= least)
		count++;
	return count;
}
