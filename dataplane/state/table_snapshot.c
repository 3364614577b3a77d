// Keyed state into and out of checkpoints.
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/state/pages.h"

#include <stdlib.h>
#include <string.h>

#define WRITE_CHUNK (256 * KIB)

void reclaim_snapshot(struct keyed_state *state) {
	struct keyed_snapshot *frozen = state->frozen;
	if (frozen == NULL || !frozen->released)
		return;
	for (uint32_t i = 0; i < frozen->page_count; i++) {
		const struct page *old = &frozen->pages[i];
		if (frozen->owns_pages || old->bytes != state_pages(state)[i].bytes)
			drop_page(state, old);
	}
	free(frozen);
	state->frozen = NULL;
}

bool keyed_can_snapshot(struct keyed_state *state) {
	reclaim_snapshot(state);
	return state->frozen == NULL;
}

struct keyed_snapshot *keyed_take_snapshot(struct keyed_state *state, struct weir_error *error) {
	struct keyed_snapshot *snapshot =
		calloc_or_fail(sizeof(*snapshot) + state->pages.size, error);
	if (snapshot == NULL)
		return NULL;
	*snapshot = (struct keyed_snapshot){
		.pages = (struct page *)(snapshot + 1),
		.page_count = state_page_count(state),
		.generation = state->generation++,
		.cleared_in = state->cleared_in,
		.value_size = state->value_size,
		.full_size = state->full_size,
	};
	if (state->pages.size > 0)
		memcpy(snapshot->pages, state->pages.data, state->pages.size);
	state->frozen = snapshot;
	return snapshot;
}

void keyed_release(struct keyed_snapshot *snapshot) {
	snapshot->pages_written = UINT32_MAX;
	snapshot->released = true;
}

static void
write_page(const struct page *page, uint32_t value_size, uint32_t base, struct buffer *chunk) {
	// An entry is never larger written than in memory.
	uint8_t *start = buffer_extend(chunk, page->used);
	if (start == NULL)
		return;
	uint8_t *to = start;
	for (size_t offset = 0; offset < page->used;) {
		struct entry *entry = (struct entry *)(page->bytes + offset);
		offset += entry_size(value_size, entry->key_size);
		if (entry->generation <= base)
			continue;
		to = mempcpy(to, &entry->key_size, sizeof(entry->key_size));
		to = mempcpy(to, entry_key(entry, value_size), entry->key_size);
		to = mempcpy(to, entry->bytes, value_size);
	}
	chunk->size -= page->used - (to - start);
}

int keyed_write(
	struct keyed_snapshot *snapshot, uint32_t base, keyed_sink *sink, void *context,
	struct weir_error *error) {
	struct buffer chunk = {0};
	int result = 0;
	for (uint32_t i = 0; i < snapshot->page_count && result == 0; i++) {
		if (snapshot->pages[i].generation > base)
			write_page(&snapshot->pages[i], snapshot->value_size, base, &chunk);
		snapshot->pages_written = i + 1;
		if (chunk.failed) {
			result = error_no_memory(error);
		} else if (chunk.size >= (i + 1 < snapshot->page_count ? WRITE_CHUNK : 1)) {
			result = sink(context, buffer_bytes(&chunk), error);
			chunk.size = 0;
		}
	}
	buffer_free(&chunk);
	return result;
}

void keyed_entry_append(struct buffer *entries, struct weir_record record) {
	buffer_append(entries, &record.key_size, sizeof(record.key_size));
	buffer_append(entries, record.key, record.key_size);
	uint8_t *value = buffer_extend(entries, record.value_size);
	if (value != NULL && record.value != NULL)
		memcpy(value, record.value, record.value_size);
	else if (value != NULL)
		memset(value, 0, record.value_size);
}

bool keyed_entry_take(struct weir_bytes *entries, uint32_t value_size, struct weir_record *record) {
	record->value_size = value_size;
	return bytes_read(entries, &record->key_size, sizeof(record->key_size)) &&
		(record->key = bytes_take(entries, record->key_size)) != NULL &&
		(record->value = bytes_take(entries, value_size)) != NULL;
}

static int store_all(struct keyed_state *state, struct weir_batch batch, struct weir_error *error) {
	void *values[WEIR_STATE_BATCH];
	while (batch.count > 0) {
		int ready = keyed_lookup(state, &batch, values, error);
		if (ready < 0)
			return -1;
		for (int i = 0; i < ready; i++)
			memcpy(values[i], batch.records[i].value, state->value_size);
		batch = weir_batch_slice(&batch, ready, batch.count - ready);
	}
	return 0;
}

int keyed_load(struct keyed_state *state, struct weir_bytes written, struct weir_error *error) {
	struct weir_record records[WEIR_STATE_BATCH];
	while (written.size > 0) {
		struct weir_batch batch = {.records = records};
		while (written.size > 0 && batch.count < WEIR_STATE_BATCH)
			if (!keyed_entry_take(&written, state->value_size, &records[batch.count++]))
				return weir_fail(
					error, "keyed state ends in the middle of an entry");
		if (store_all(state, batch, error) < 0)
			return -1;
	}
	return 0;
}
