#include "dataplane/state/cache.h"

#include "dataplane/base/error.h"
#include "dataplane/base/list.h"
#include "dataplane/base/units.h"

#include <stdlib.h>
#include <string.h>

// The shares of the memory, in sixteenths. Each of the two tables may double while a snapshot holds
// its old pages. The last sixteenth is for the buffers of reads and writes.
#define TABLE_SHARE 2
#define STORE_SHARE 7

enum cache_need { NEED_NOTHING, NEED_ROOM, NEED_VALUES, NEED_FIRST_KEYS, NEED_NEXT_KEYS };

struct cache_table {
	struct keyed_state *keys;
	struct kv_request write;
	uint32_t written; // the generation that the store has
};

// An iteration by weir_state_next, which follows a scan of the store. A cursor is an offset into
// all the entries that the scan has returned.
struct cache_walk {
	struct buffer entries; // those from `start` on
	uint64_t start;
	uint64_t oldest; // the lowest cursor of the last callback, which may be used again
	bool begun;
	bool ended;
	bool in_callback; // the current callback has used a cursor
	bool answered;    // an entry, or the end, has been returned
	bool outdated;    // keys may have been added since it began
};

struct cache {
	struct state_backend backend;
	struct cache_table *hot;
	struct cache_table *warm;
	bool complete; // the hot table has every key
	enum cache_need need;
	bool reading;
	uint64_t table_limit;
	uint32_t value_size;
	uint32_t clear_count;
	struct kv_store *store;
	struct kv_request read;
	struct cache_walk walk;
	struct state_snapshot snapshot;

	atomic_bool snapshot_held;
	struct cache_table tables[2];
};

static struct cache *cache_of(struct state_backend *state) {
	return OWNER(state, struct cache, backend);
}

static void set_need(struct cache *cache, enum cache_need need) {
	cache->need = need;
	cache->backend.waits = need != NEED_NOTHING;
}

static bool is_full(const struct cache *cache) {
	return keyed_footprint(cache->hot->keys) >= cache->table_limit;
}

// ---- Within callbacks ----

// Copies the keys that the hot table lacks from the warm one, and lists the rest to be fetched.
static int gather(struct cache *cache, const struct weir_batch *batch, struct weir_error *error) {
	struct buffer *wanted = &cache->read.entries;
	uint32_t count = min_u64(batch->count, KV_READ_ENTRIES);
	size_t bytes = 0;
	wanted->size = 0;
	for (uint32_t i = 0; i < count && bytes < KV_READ_BYTES; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		if (keyed_peek(cache->hot->keys, record) != NULL)
			continue;
		bytes += record.key_size + cache->value_size;
		record.value = keyed_peek(cache->warm->keys, record);
		record.value_size = cache->value_size;
		if (record.value == NULL)
			keyed_entry_append(wanted, record);
		else if (keyed_add_clean(cache->hot->keys, record, error) < 0)
			return -1;
	}
	set_need(cache, wanted->size > 0 ? NEED_VALUES : NEED_NOTHING);
	return wanted->failed ? error_no_memory(error) : 0;
}

static int
look_up(struct cache *cache, const struct weir_batch *batch, void **values,
        struct weir_error *error) {
	if (cache->complete && !is_full(cache))
		return keyed_lookup(cache->hot->keys, batch, values, error);
	int ready = keyed_lookup_known(cache->hot->keys, batch, values, error);
	if (ready != 0 || batch->count == 0 || cache->backend.waits)
		return ready;
	if (is_full(cache))
		set_need(cache, NEED_ROOM);
	else if (gather(cache, batch, error) < 0)
		return -1;
	return cache->backend.waits ? 0
				    : keyed_lookup_known(cache->hot->keys, batch, values, error);
}

static int cache_lookup(
	struct state_backend *state, const struct weir_batch *batch, void **values,
	struct weir_error *error) {
	struct cache *cache = cache_of(state);
	cache->walk.outdated = true;
	return look_up(cache, batch, values, error);
}

// Whether cursor 0 needs a new scan. The operator may only be going back to the first entry of the
// current one.
static bool starts_anew(const struct cache_walk *walk) {
	return !walk->begun || walk->start > 0 || (walk->outdated && walk->answered);
}

static enum weir_walk cache_next(
	struct state_backend *state, uint64_t *cursor, struct weir_state_item *item,
	struct weir_error *error) {
	struct cache *cache = cache_of(state);
	struct cache_walk *walk = &cache->walk;
	if (!cache->backend.waits && *cursor == 0 && starts_anew(walk))
		set_need(cache, NEED_FIRST_KEYS);
	if (cache->backend.waits)
		return WEIR_WALK_NOT_READY;
	struct weir_bytes rest = buffer_bytes(&walk->entries);
	if (!walk->begun || *cursor - walk->start > rest.size)
		return weir_fail(
			error, "the operator went back to a cursor that is no longer valid");
	bytes_take(&rest, *cursor - walk->start);
	walk->oldest = walk->in_callback ? min_u64(walk->oldest, *cursor) : *cursor;
	walk->in_callback = true;

	struct weir_record record;
	if (!keyed_entry_take(&rest, cache->value_size, &record)) {
		set_need(cache, walk->ended ? NEED_NOTHING : NEED_NEXT_KEYS);
		walk->answered |= walk->ended;
		return walk->ended ? WEIR_WALK_END : WEIR_WALK_NOT_READY;
	}
	// The scanned value may be out of date, and changes to it would be lost, so look the key
	// up.
	int ready = look_up(cache, &(struct weir_batch){&record, .count = 1}, &item->value, error);
	if (ready <= 0)
		return ready < 0 ? WEIR_WALK_FAILED : WEIR_WALK_NOT_READY;
	item->key = (struct weir_bytes){record.key, record.key_size};
	*cursor = walk->start + walk->entries.size - rest.size;
	walk->answered = true;
	return WEIR_WALK_ITEM;
}

static int cache_clear(struct state_backend *state, struct weir_error *error) {
	struct cache *cache = cache_of(state);
	cache->clear_count++;
	cache->complete = true;
	set_need(cache, NEED_NOTHING);
	cache->walk.begun = false;
	return keyed_clear(cache->warm->keys, error) < 0 ? -1
							 : keyed_clear(cache->hot->keys, error);
}

// ---- Between callbacks ----

static void submit(struct cache *cache, struct kv_request *request, enum kv_request_kind kind) {
	request->kind = kind;
	request->clear_count = cache->clear_count;
	request->busy = true;
	cache->store->ops->submit(cache->store, request);
}

static bool is_idle(struct cache_table *table) {
	return !table->write.busy && keyed_can_snapshot(table->keys);
}

static int write_hot(struct cache *cache, enum kv_request_kind kind, struct weir_error *error) {
	struct cache_table *hot = cache->hot;
	if ((hot->write.table = keyed_take_snapshot(hot->keys, error)) == NULL)
		return -1;
	hot->write.base = hot->written;
	hot->written = hot->write.table->generation;
	submit(cache, &hot->write, kind);
	return 0;
}

static int rotate(struct cache *cache, struct weir_error *error) {
	struct cache_table *spare = cache->warm;
	if (write_hot(cache, KV_WRITE, error) < 0)
		return -1;
	cache->warm = cache->hot;
	cache->hot = spare;
	cache->complete = false;
	return keyed_clear(spare->keys, error);
}

// The store read these entries after all earlier writes, so they are current unless the hot table
// has the key.
static int admit(struct cache *cache, struct weir_bytes entries, struct weir_error *error) {
	for (struct weir_record record; keyed_entry_take(&entries, cache->value_size, &record);)
		if (keyed_add_clean(cache->hot->keys, record, error) < 0)
			return -1;
	return 0;
}

static int
extend_walk(struct cache_walk *walk, struct weir_bytes entries, struct weir_error *error) {
	size_t passed = walk->oldest - walk->start;
	if (passed > 0)
		memmove(walk->entries.data, walk->entries.data + passed,
		        walk->entries.size - passed);
	walk->entries.size -= passed;
	walk->start = walk->oldest;
	walk->ended = entries.size == 0;
	buffer_append(&walk->entries, entries.data, entries.size);
	return walk->entries.failed ? error_no_memory(error) : 0;
}

static int finish_read(struct cache *cache, struct weir_error *error) {
	struct weir_bytes entries = buffer_bytes(&cache->read.entries);
	if (cache->need == NEED_FIRST_KEYS) {
		cache->walk = (struct cache_walk){cache->walk.entries, .begun = true};
		cache->walk.entries.size = 0;
	}
	if (admit(cache, entries, error) < 0 ||
	    (cache->need != NEED_VALUES && extend_walk(&cache->walk, entries, error) < 0))
		return -1;
	cache->reading = false;
	set_need(cache, NEED_NOTHING);
	return 0;
}

// An iteration scans the store, so the hot table must be written to the store first.
static bool must_rotate(const struct cache *cache) {
	return cache->need == NEED_FIRST_KEYS || (cache->need != NEED_VALUES && is_full(cache));
}

static int meet_need(struct cache *cache, struct weir_error *error) {
	static const enum kv_request_kind reads[] = {
		[NEED_VALUES] = KV_FETCH,
		[NEED_FIRST_KEYS] = KV_FIRST_KEYS,
		[NEED_NEXT_KEYS] = KV_NEXT_KEYS,
	};
	// Checking this also frees the pages of a released snapshot, which may make enough room.
	bool idle = is_idle(cache->hot) && is_idle(cache->warm);
	if (must_rotate(cache) && !idle)
		return 0;
	if (must_rotate(cache) && rotate(cache, error) < 0)
		return -1;
	cache->reading = cache->need != NEED_ROOM;
	if (cache->reading)
		submit(cache, &cache->read, reads[cache->need]);
	else
		set_need(cache, NEED_NOTHING);
	return 0;
}

static int cache_advance(struct state_backend *state, struct weir_error *error) {
	struct cache *cache = cache_of(state);
	// `busy` is read before `failed`, so that a failed read is never taken for a good one.
	bool answered = cache->reading && !cache->read.busy;
	if (cache->store->failed) {
		*error = cache->store->error;
		return -1;
	}
	cache->walk.in_callback = false;
	// If `commit` has cleared the state during a read, the answer is out of date and is
	// dropped.
	if (answered && cache->read.clear_count != cache->clear_count)
		cache->reading = false;
	if (cache->reading)
		return answered ? finish_read(cache, error) : 0;
	return cache->backend.waits ? meet_need(cache, error) : 0;
}

static bool cache_can_snapshot(struct state_backend *state) {
	return !cache_of(state)->snapshot_held && is_idle(cache_of(state)->hot);
}

static struct state_snapshot *
cache_snapshot(struct state_backend *state, struct weir_error *error) {
	struct cache *cache = cache_of(state);
	if (write_hot(cache, KV_SAVE, error) < 0)
		return NULL;
	cache->snapshot.store = cache->store;
	cache->snapshot.clear_count = cache->clear_count;
	cache->snapshot_held = true;
	return &cache->snapshot;
}

// ---- Off the worker ----

static void release_snapshot(struct state_snapshot *snapshot) {
	OWNER(snapshot, struct cache, snapshot)->snapshot_held = false;
}

static struct kv_store *store_to_fill(struct state_backend *state) {
	cache_of(state)->complete = false;
	return cache_of(state)->store;
}

static int
cache_load(struct state_backend *state, struct weir_bytes entries, struct weir_error *error) {
	struct kv_store *store = store_to_fill(state);
	return store->ops->load(store, entries, error);
}

static int
cache_fetch(struct state_backend *state, struct buffer *entries, struct weir_error *error) {
	struct kv_store *store = cache_of(state)->store;
	return store->ops->fetch(store, entries, error);
}

static void cache_free(struct state_backend *state) {
	struct cache *cache = cache_of(state);
	if (cache->store != NULL)
		cache->store->ops->free(cache->store);
	keyed_free(cache->hot->keys);
	keyed_free(cache->warm->keys);
	buffer_free(&cache->read.entries);
	buffer_free(&cache->walk.entries);
	free(cache);
}

static const struct state_backend_ops cache_ops = {
	cache_lookup,   cache_next, cache_clear, cache_advance, cache_can_snapshot,
	cache_snapshot, cache_load, cache_fetch, store_to_fill, cache_free};

struct state_backend *cache_new(
	struct kv_factory *factory, struct kv_config config, uint64_t seed,
	struct weir_error *error) {
	struct cache *cache = calloc_or_fail(sizeof(*cache), error);
	if (cache == NULL)
		return NULL;
	*cache = (struct cache){
		{&cache_ops},
		&cache->tables[0],
		&cache->tables[1],
		.complete = true,
		.table_limit = config.memory / 16 * TABLE_SHARE,
		.value_size = config.value_size,
		.snapshot = {release_snapshot}};
	config.memory = config.memory / 16 * STORE_SHARE;
	if ((cache->hot->keys = keyed_new(config.value_size, seed, error)) != NULL &&
	    (cache->warm->keys = keyed_new(config.value_size, seed, error)) != NULL &&
	    (cache->store = factory->make(factory, &config, error)) != NULL)
		return &cache->backend;
	cache_free(&cache->backend);
	return NULL;
}
