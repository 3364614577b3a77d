// Finds a key's entry from its hash. Extendible hashing over page-sized segments: growing splits
// one segment, so no insert ever rehashes the whole table and stalls the worker.
#pragma once

#include "dataplane/state/arena.h"

struct index_slot {
	uint32_t hash;
	uint32_t entry; // 0 for an empty slot
};

#define SEGMENT_SLOTS (STATE_PAGE_SIZE / sizeof(struct index_slot))

struct index_segment {
	struct index_slot *slots; // probed linearly from the hash's low bits
	uint32_t used;
	uint32_t depth;
};

struct index {
	struct index_segment **directory; // by the hash's top `depth` bits
	uint32_t depth;
};

bool index_init(struct index *index, struct arena *arena);
void index_free(struct index *index, struct arena *arena);
// For a hash and entry that are not in it. False when out of memory.
bool index_add(struct index *index, struct arena *arena, struct index_slot slot);

static inline struct index_segment *index_segment(const struct index *index, uint32_t hash) {
	return index->directory[(uint64_t)hash >> (32 - index->depth)];
}
