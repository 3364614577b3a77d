#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/record/digest.h"
#include "dataplane/state/pages.h"

#include <stdlib.h>
#include <string.h>

// An entry's reference is 1 + page * PAGE_UNITS + offset / 8, so 0 means no entry.
#define PAGE_UNITS (STATE_PAGE_SIZE / 8)
#define PAGES_MAX (UINT32_MAX / PAGE_UNITS)
#define COPIES_PER_CALL 8

struct keyed_state *keyed_new(uint32_t value_size, uint64_t seed, struct weir_error *error) {
	struct keyed_state *state = calloc(1, sizeof(*state));
	if (state == NULL || !index_init(&state->index, &state->memory)) {
		keyed_free(state);
		error_no_memory(error);
		return NULL;
	}
	state->value_size = value_size;
	state->seed = seed;
	state->generation = 1;
	return state;
}

void keyed_free(struct keyed_state *state) {
	if (state == NULL)
		return;
	reclaim_snapshot(state);
	for (uint32_t i = 0; i < state_page_count(state); i++)
		if (state_pages(state)[i].used > STATE_PAGE_SIZE)
			free(state_pages(state)[i].bytes);
	index_free(&state->index, &state->memory);
	arena_free(&state->memory);
	buffer_free(&state->pages);
	free(state);
}

int keyed_clear(struct keyed_state *state, struct weir_error *error) {
	reclaim_snapshot(state);
	struct keyed_snapshot *frozen = state->frozen;
	uint32_t maybe_shared = frozen != NULL && !frozen->owns_pages ? frozen->page_count : 0;
	for (uint32_t i = 0; i < state_page_count(state); i++)
		if (i >= maybe_shared || state_pages(state)[i].bytes != frozen->pages[i].bytes)
			drop_page(state, &state_pages(state)[i]);
	if (frozen != NULL)
		frozen->owns_pages = true;
	state->pages.size = 0;
	state->full_size = 0;
	state->cleared_in = state->generation;
	index_free(&state->index, &state->memory);
	return index_init(&state->index, &state->memory) ? 0 : error_no_memory(error);
}

static uint8_t *new_page_bytes(struct keyed_state *state, size_t size) {
	return size > STATE_PAGE_SIZE ? malloc(size) : arena_take(&state->memory);
}

// Readies a page for its first change in this generation. Returns the copies made, or -1.
static int copy_on_write(struct keyed_state *state, uint32_t number) {
	struct page *page = &state_pages(state)[number];
	const struct keyed_snapshot *frozen = state->frozen;
	bool shared = frozen != NULL && number >= frozen->pages_written;
	if (shared) {
		uint8_t *copy = new_page_bytes(state, page->used);
		if (copy == NULL)
			return -1;
		page->bytes = memcpy(copy, page->bytes, page->used);
	}
	page->generation = state->generation;
	return shared;
}

static inline struct entry *entry_at(const struct keyed_state *state, uint32_t reference) {
	uint32_t unit = reference - 1;
	return (struct entry
	                *)(state_pages(state)[unit / PAGE_UNITS].bytes + unit % PAGE_UNITS * 8);
}

// NULL when out of memory.
static inline struct entry *
entry_to_change(struct keyed_state *state, uint32_t reference, uint32_t *copies) {
	uint32_t number = (reference - 1) / PAGE_UNITS;
	if (state_pages(state)[number].generation != state->generation) {
		int copied = copy_on_write(state, number);
		if (copied < 0)
			return NULL;
		*copies += copied;
	}
	struct entry *entry = entry_at(state, reference);
	entry->generation = state->generation;
	return entry;
}

// Returns the new entry's reference, or 0.
static uint32_t insert(struct keyed_state *state, struct weir_record record, uint32_t hash) {
	size_t size = entry_size(state->value_size, record.key_size);
	uint32_t count = state_page_count(state);
	if (count == 0 || state_pages(state)[count - 1].used + size > STATE_PAGE_SIZE) {
		struct page page = {NULL, 0, state->generation};
		if (count == PAGES_MAX || (page.bytes = new_page_bytes(state, size)) == NULL)
			return 0;
		buffer_append(&state->pages, &page, sizeof(page));
		if (state->pages.failed)
			return 0;
		count++;
	}
	// A snapshot knows how much of the page was used, so appending needs no copy.
	struct page *page = &state_pages(state)[count - 1];
	uint32_t reference = (count - 1) * PAGE_UNITS + page->used / 8 + 1;
	struct entry *entry = memset(page->bytes + page->used, 0, size);
	page->used += size;
	entry->key_size = record.key_size;
	if (record.key_size > 0)
		memcpy(entry_key(entry, state->value_size), record.key, record.key_size);
	state->full_size += sizeof(uint32_t) + record.key_size + state->value_size;
	struct index_slot slot = {hash, reference};
	return index_add(&state->index, &state->memory, slot) ? reference : 0;
}

static inline bool
has_key(const struct keyed_state *state, struct entry *entry, struct weir_record record) {
	uint32_t size = record.key_size;
	const uint8_t *key = entry_key(entry, state->value_size);
	if (entry->key_size != size)
		return false;
	return size > DIGEST_EXACT
		? memcmp(key, record.key, size) == 0
		: digests_equal(digest_of(key, size, 0), digest_of(record.key, size, 0));
}

// The key's entry, or 0.
static inline uint32_t
find(const struct keyed_state *state, uint32_t hash, const struct weir_record *record) {
	const struct index_slot *slots = index_segment(&state->index, hash)->slots;
	for (uint32_t at = index_home(hash);; at = (at + 1) % SEGMENT_SLOTS) {
		struct index_slot slot = slots[at];
		if (slot.entry == 0 ||
		    (slot.hash == hash && has_key(state, entry_at(state, slot.entry), *record)))
			return slot.entry;
	}
}

static int exhausted(const struct keyed_state *state, struct weir_error *error) {
	if (state_page_count(state) < PAGES_MAX)
		return weir_fail(error, "out of memory for keyed state");
	return weir_fail(error, "a task's keyed state is limited to 32 GiB; raise parallelism");
}

static inline uint32_t hash_of(const struct keyed_state *state, struct weir_record record) {
	return digest_hash(digest_of(record.key, record.key_size, state->seed), state->seed) >> 32;
}

// Hashes the keys and finds the entry that each is likely to have, or NULL. Each pass asks for the
// memory that the next one needs, so that the cache misses of all the keys overlap.
static inline void guess_all(
	const struct keyed_state *state, const struct weir_batch batch, uint32_t *restrict hashes,
	struct entry **restrict likely) {
	const struct index_slot *lines[WEIR_STATE_BATCH];
	for (uint32_t i = 0; i < batch.count; i++) {
		hashes[i] = hash_of(state, weir_batch_at(&batch, i));
		lines[i] = index_segment(&state->index, hashes[i])->slots + index_home(hashes[i]);
		__builtin_prefetch(lines[i], 0, 2);
	}
	for (uint32_t i = 0; i < batch.count; i++) {
		uint32_t reference = index_guess(lines[i], hashes[i]);
		likely[i] = reference != 0 ? entry_at(state, reference) : NULL;
		if (reference == 0)
			continue;
		const uint8_t *key = entry_key(likely[i], state->value_size);
		__builtin_prefetch(likely[i], 0, 2);
		__builtin_prefetch(key + weir_batch_at(&batch, i).key_size - 1, 0, 2);
	}
}

// `adds` is a constant in each caller, and so costs nothing.
static inline int
look_up(struct keyed_state *state, const struct weir_batch batch, void **values, bool adds,
        struct weir_error *error) {
	uint32_t hashes[WEIR_STATE_BATCH];
	struct entry *likely[WEIR_STATE_BATCH];
	guess_all(state, batch, hashes, likely);
	uint32_t copies = 0;
	uint32_t ready = 0;
	for (; ready < batch.count && copies < COPIES_PER_CALL; ready++) {
		struct weir_record record = weir_batch_at(&batch, ready);
		struct entry *entry = likely[ready];
		// No snapshot shares the page of an entry that has changed in this generation.
		if (entry == NULL || entry->generation != state->generation ||
		    !has_key(state, entry, record)) {
			uint32_t reference = find(state, hashes[ready], &record);
			if (reference == 0 && !adds)
				break;
			if (reference == 0)
				reference = insert(state, record, hashes[ready]);
			entry = reference ? entry_to_change(state, reference, &copies) : NULL;
			if (entry == NULL)
				return exhausted(state, error);
		}
		values[ready] = entry->bytes;
	}
	return (int)ready;
}

// Flattened, so that each shape of batch gets loops of its own.
__attribute__((flatten)) int keyed_lookup(
	struct keyed_state *state, const struct weir_batch *batch, void **values,
	struct weir_error *error) {
	struct weir_batch first =
		weir_batch_slice(batch, 0, min_u64(batch->count, WEIR_STATE_BATCH));
	if (first.records == NULL && first.key_size == 8)
		return look_up(
			state,
			(struct weir_batch){NULL, first.packed, first.count, 8, first.record_size},
			values, true, error);
	return look_up(state, first, values, true, error);
}

__attribute__((flatten)) int keyed_lookup_known(
	struct keyed_state *state, const struct weir_batch *batch, void **values,
	struct weir_error *error) {
	uint32_t count = min_u64(batch->count, WEIR_STATE_BATCH);
	return look_up(state, weir_batch_slice(batch, 0, count), values, false, error);
}

const void *keyed_peek(const struct keyed_state *state, struct weir_record record) {
	uint32_t reference = find(state, hash_of(state, record), &record);
	return reference != 0 ? entry_at(state, reference)->bytes : NULL;
}

int keyed_add_clean(
	struct keyed_state *state, struct weir_record record, struct weir_error *error) {
	uint32_t hash = hash_of(state, record);
	if (find(state, hash, &record) != 0)
		return 0;
	uint32_t reference = insert(state, record, hash);
	if (reference == 0)
		return exhausted(state, error);
	memcpy(entry_at(state, reference)->bytes, record.value, state->value_size);
	return 0;
}

uint64_t keyed_footprint(const struct keyed_state *state) {
	// The arena does not know of entries that are larger than its pages.
	return max_u64(state->memory.pages_taken * STATE_PAGE_SIZE, state->full_size);
}

enum weir_walk keyed_next(
	struct keyed_state *state, uint64_t *cursor, struct weir_state_item *item,
	struct weir_error *error) {
	uint32_t number = *cursor >> 32;
	uint32_t offset = (uint32_t)*cursor;
	if (number < state_page_count(state) && offset == state_pages(state)[number].used) {
		number++;
		offset = 0;
	}
	if (number >= state_page_count(state))
		return WEIR_WALK_END;
	uint32_t copies = 0;
	struct entry *entry = entry_to_change(state, number * PAGE_UNITS + offset / 8 + 1, &copies);
	if (entry == NULL)
		return exhausted(state, error);
	*item = (struct weir_state_item){
		{entry_key(entry, state->value_size), entry->key_size}, entry->bytes};
	*cursor =
		((uint64_t)number << 32) + offset + entry_size(state->value_size, entry->key_size);
	return WEIR_WALK_ITEM;
}
