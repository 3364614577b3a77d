#include "dataplane/state/arena.h"

#include "dataplane/base/units.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SLAB_SIZE (2 * MIB)
#define SINGLE_PAGES 16

static bool add_slab(struct arena *arena) {
	bool huge = arena->slabs.size / sizeof(void *) >= SINGLE_PAGES;
	size_t size = huge ? SLAB_SIZE : STATE_PAGE_SIZE;
	void *slab = aligned_alloc(huge ? SLAB_SIZE : 64, size);
	if (slab != NULL)
		buffer_append(&arena->slabs, &slab, sizeof(slab));
	if (slab == NULL || arena->slabs.failed) {
		free(slab);
		return false;
	}
	if (huge)
		madvise(slab, size, MADV_HUGEPAGE);
	arena->uncut = slab;
	arena->uncut_size = size;
	return true;
}

void *arena_take(struct arena *arena) {
	void *page = arena->spare;
	arena->pages_taken++;
	if (page != NULL) {
		arena->spare = *(void **)page;
		return page;
	}
	if (arena->uncut_size == 0 && !add_slab(arena))
		return NULL;
	arena->uncut_size -= STATE_PAGE_SIZE;
	return arena->uncut + arena->uncut_size;
}

void arena_give(struct arena *arena, void *page) {
	arena->pages_taken--;
	*(void **)page = arena->spare;
	arena->spare = page;
}

void arena_free(struct arena *arena) {
	void **slabs = (void **)arena->slabs.data;
	for (size_t i = 0; i < arena->slabs.size / sizeof(void *); i++)
		free(slabs[i]);
	buffer_free(&arena->slabs);
}
