// Allocates fixed-size pages for keyed state. After the first few, they are cut from transparent
// hugepages, because TLB misses dominate lookups in a large table.
#pragma once

#include "dataplane/base/buffer.h"

#define STATE_PAGE_SIZE 32768U

struct arena {
	void *spare;         // a list through the pages' first bytes
	struct buffer slabs; // pointers, to free
	uint8_t *uncut;
	size_t uncut_size;
	size_t pages_taken;
};

// Not zeroed. NULL when out of memory.
void *arena_take(struct arena *arena);
void arena_give(struct arena *arena, void *page);
void arena_free(struct arena *arena);
