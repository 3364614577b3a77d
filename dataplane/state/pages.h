// How a table of keyed state lies in memory. Only this folder and its tests include it.
#pragma once

#include "dataplane/state/index.h"
#include "dataplane/state/keyed.h"

#include <stdlib.h>
#include <string.h>

// Entries are appended to pages and never move within them. An entry too large for a page has one
// of its own, from malloc.
struct entry {
	uint32_t generation;
	uint32_t key_size;
	uint8_t bytes[]; // the value, then the key, each padded to 8
};

struct page {
	uint8_t *bytes;
	uint32_t used;
	uint32_t generation; // of its last change
};

struct keyed_state {
	struct state_backend backend; // unused in the tables of a cache
	struct index index;
	struct buffer pages; // of struct page
	struct arena memory;
	uint64_t seed;
	uint32_t value_size;
	uint32_t generation;
	uint32_t cleared_in; // a generation, or 0
	uint64_t full_size;
	struct keyed_snapshot *frozen;
};

static inline size_t padded(size_t size) {
	return (size + 7) / 8 * 8;
}

static inline size_t entry_size(uint32_t value_size, uint32_t key_size) {
	return sizeof(struct entry) + padded(value_size) + padded(key_size);
}

static inline uint8_t *entry_key(struct entry *entry, uint32_t value_size) {
	return entry->bytes + padded(value_size);
}

static inline struct page *state_pages(const struct keyed_state *state) {
	return (struct page *)state->pages.data;
}

static inline uint32_t state_page_count(const struct keyed_state *state) {
	return state->pages.size / sizeof(struct page);
}

static inline void drop_page(struct keyed_state *state, const struct page *page) {
	if (page->used > STATE_PAGE_SIZE)
		free(page->bytes);
	else
		arena_give(&state->memory, page->bytes);
}

// Takes back the pages that only a released snapshot still refers to.
void reclaim_snapshot(struct keyed_state *state);
