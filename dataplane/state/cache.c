#include "dataplane/state/cache.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>
#include <string.h>

// A table's limit and the disk's share, in sixteenths of the memory. Each of the two tables may
// double while a checkpoint holds its pages, and a sixteenth is left for what is in passage.
#define TABLE_SHARE 2
#define DISK_SHARE 7

enum need { NEED_NOTHING, NEED_ROOM, NEED_VALUES, NEED_FIRST_KEYS, NEED_NEXT_KEYS };

struct table {
	struct keyed_state *keys;
	struct errand write;
	uint32_t written; // the generation that the disk has
};

// A cursor is an offset into all the entries that the disk has given since the walk began.
struct walk {
	struct buffer window; // those from `start` on
	uint64_t start;
	uint64_t oldest; // the lowest cursor in the latest turn that walked, which may come again
	bool begun;
	bool ended;
	bool in_turn;
	bool answered;
	bool outdated; // keys may have been added since it began
};

struct cache {
	struct table *hot;
	struct table *warm;
	bool complete; // the hot table has every key
	enum need need;
	bool reading;
	uint64_t table_limit;
	uint32_t value_size;
	uint32_t era;
	struct disk *disk;
	struct errand read;
	struct walk walk;
	struct cache_image image;
	struct table tables[2];
};

struct cache *cache_new(
	struct disk_maker *maker, struct disk_config config, uint64_t seed,
	struct weir_error *error) {
	struct cache *cache = malloc(sizeof(*cache));
	if (cache == NULL) {
		error_no_memory(error);
		return NULL;
	}
	*cache = (struct cache){
		&cache->tables[0],
		&cache->tables[1],
		.complete = true,
		.table_limit = config.memory / 16 * TABLE_SHARE,
		.value_size = config.value_size,
		.era = FIRST_ERA};
	config.memory = config.memory / 16 * DISK_SHARE;
	if ((cache->hot->keys = keyed_new(config.value_size, seed, error)) != NULL &&
	    (cache->warm->keys = keyed_new(config.value_size, seed, error)) != NULL &&
	    (cache->disk = maker->make(maker, &config, error)) != NULL)
		return cache;
	cache_free(cache);
	return NULL;
}

void cache_free(struct cache *cache) {
	if (cache == NULL)
		return;
	if (cache->disk != NULL)
		cache->disk->ops->free(cache->disk);
	keyed_free(cache->hot->keys);
	keyed_free(cache->warm->keys);
	buffer_free(&cache->read.entries);
	buffer_free(&cache->walk.window);
	free(cache);
}

struct disk *cache_disk_to_fill(struct cache *cache) {
	cache->complete = false;
	return cache->disk;
}

bool cache_waits(const struct cache *cache) {
	return cache->need != NEED_NOTHING;
}

static bool is_full(const struct cache *cache) {
	return keyed_footprint(cache->hot->keys) >= cache->table_limit;
}

// ---- Within callbacks ----

// Brings the keys that the hot table lacks from the warm one, or else lists them for the disk.
static int gather(struct cache *cache, const struct weir_batch *batch, struct weir_error *error) {
	struct buffer *wanted = &cache->read.entries;
	uint32_t count = min_u64(batch->count, ERRAND_ENTRIES);
	size_t bytes = 0;
	wanted->size = 0;
	for (uint32_t i = 0; i < count && bytes < ERRAND_BYTES; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		if (keyed_peek(cache->hot->keys, record) != NULL)
			continue;
		bytes += record.key_size + cache->value_size;
		record.value = keyed_peek(cache->warm->keys, record);
		record.value_size = cache->value_size;
		if (record.value == NULL)
			keyed_entry_append(wanted, record);
		else if (keyed_admit(cache->hot->keys, record, error) < 0)
			return -1;
	}
	cache->need = wanted->size > 0 ? NEED_VALUES : NEED_NOTHING;
	return wanted->failed ? error_no_memory(error) : 0;
}

static int
look_up(struct cache *cache, const struct weir_batch *batch, void **values,
        struct weir_error *error) {
	if (cache->complete && !is_full(cache))
		return keyed_lookup(cache->hot->keys, batch, values, error);
	int ready = keyed_lookup_known(cache->hot->keys, batch, values, error);
	if (ready != 0 || batch->count == 0 || cache_waits(cache))
		return ready;
	if (is_full(cache))
		cache->need = NEED_ROOM;
	else if (gather(cache, batch, error) < 0)
		return -1;
	return cache_waits(cache) ? 0 : keyed_lookup_known(cache->hot->keys, batch, values, error);
}

int cache_lookup(
	struct cache *cache, const struct weir_batch *batch, void **values,
	struct weir_error *error) {
	cache->walk.outdated = true;
	return look_up(cache, batch, values, error);
}

// Cursor 0 also comes from an operator that is going back to the first item.
static bool starts_anew(const struct walk *walk) {
	return !walk->begun || walk->start > 0 || (walk->outdated && walk->answered);
}

enum weir_walk cache_next(
	struct cache *cache, uint64_t *cursor, struct weir_state_item *item,
	struct weir_error *error) {
	struct walk *walk = &cache->walk;
	if (!cache_waits(cache) && *cursor == 0 && starts_anew(walk))
		cache->need = NEED_FIRST_KEYS;
	if (cache_waits(cache))
		return WEIR_WALK_NOT_READY;
	struct weir_bytes rest = buffer_bytes(&walk->window);
	if (!walk->begun || *cursor - walk->start > rest.size)
		return weir_fail(
			error, "the operator went back to a cursor that is no longer valid");
	bytes_take(&rest, *cursor - walk->start);
	walk->oldest = walk->in_turn ? min_u64(walk->oldest, *cursor) : *cursor;
	walk->in_turn = true;

	struct weir_record record;
	if (!keyed_entry_take(&rest, cache->value_size, &record)) {
		cache->need = walk->ended ? NEED_NOTHING : NEED_NEXT_KEYS;
		walk->answered |= walk->ended;
		return walk->ended ? WEIR_WALK_END : WEIR_WALK_NOT_READY;
	}
	// The window's value may be old, and changes to it would be lost.
	int ready = look_up(cache, &(struct weir_batch){&record, .count = 1}, &item->value, error);
	if (ready <= 0)
		return ready < 0 ? WEIR_WALK_FAILED : WEIR_WALK_NOT_READY;
	item->key = (struct weir_bytes){record.key, record.key_size};
	*cursor = walk->start + walk->window.size - rest.size;
	walk->answered = true;
	return WEIR_WALK_ITEM;
}

int cache_clear(struct cache *cache, struct weir_error *error) {
	cache->era++;
	cache->complete = true;
	cache->need = NEED_NOTHING;
	cache->walk.begun = false;
	return keyed_clear(cache->warm->keys, error) < 0 ? -1
							 : keyed_clear(cache->hot->keys, error);
}

// ---- Between callbacks ----

static void submit(struct cache *cache, struct errand *errand, enum errand_kind kind) {
	errand->kind = kind;
	errand->era = cache->era;
	errand->busy = true;
	cache->disk->ops->submit(cache->disk, errand);
}

static bool is_at_rest(struct table *table) {
	return !table->write.busy && keyed_can_freeze(table->keys);
}

static int write_hot(struct cache *cache, enum errand_kind kind, struct weir_error *error) {
	struct table *hot = cache->hot;
	if ((hot->write.table = keyed_freeze(hot->keys, error)) == NULL)
		return -1;
	hot->write.base = hot->written;
	hot->written = keyed_generation(hot->write.table);
	submit(cache, &hot->write, kind);
	return 0;
}

static int rotate(struct cache *cache, struct weir_error *error) {
	struct table *spare = cache->warm;
	if (write_hot(cache, ERRAND_WRITE, error) < 0)
		return -1;
	cache->warm = cache->hot;
	cache->hot = spare;
	cache->complete = false;
	return keyed_clear(spare->keys, error);
}

// The disk has read these after all earlier writes, so only the hot table can know better.
static int admit(struct cache *cache, struct weir_bytes entries, struct weir_error *error) {
	for (struct weir_record record; keyed_entry_take(&entries, cache->value_size, &record);)
		if (keyed_admit(cache->hot->keys, record, error) < 0)
			return -1;
	return 0;
}

static int widen_window(struct walk *walk, struct weir_bytes entries, struct weir_error *error) {
	size_t passed = walk->oldest - walk->start;
	if (passed > 0)
		memmove(walk->window.data, walk->window.data + passed, walk->window.size - passed);
	walk->window.size -= passed;
	walk->start = walk->oldest;
	walk->ended = entries.size == 0;
	buffer_append(&walk->window, entries.data, entries.size);
	return walk->window.failed ? error_no_memory(error) : 0;
}

static int finish_read(struct cache *cache, struct weir_error *error) {
	struct weir_bytes entries = buffer_bytes(&cache->read.entries);
	if (cache->need == NEED_FIRST_KEYS) {
		cache->walk = (struct walk){cache->walk.window, .begun = true};
		cache->walk.window.size = 0;
	}
	if (admit(cache, entries, error) < 0 ||
	    (cache->need != NEED_VALUES && widen_window(&cache->walk, entries, error) < 0))
		return -1;
	cache->reading = false;
	cache->need = NEED_NOTHING;
	return 0;
}

// A walk follows the disk's keys, so the disk must first have them all.
static bool must_rotate(const struct cache *cache) {
	return cache->need == NEED_FIRST_KEYS || (cache->need != NEED_VALUES && is_full(cache));
}

static int meet_need(struct cache *cache, struct weir_error *error) {
	static const enum errand_kind reads[] = {
		[NEED_VALUES] = ERRAND_FETCH,
		[NEED_FIRST_KEYS] = ERRAND_FIRST_KEYS,
		[NEED_NEXT_KEYS] = ERRAND_NEXT_KEYS,
	};
	// This comes first, as it frees the pages that a checkpoint held, which may be room enough.
	bool at_rest = is_at_rest(cache->hot) && is_at_rest(cache->warm);
	if (must_rotate(cache) && !at_rest)
		return 0;
	if (must_rotate(cache) && rotate(cache, error) < 0)
		return -1;
	cache->reading = cache->need != NEED_ROOM;
	if (cache->reading)
		submit(cache, &cache->read, reads[cache->need]);
	else
		cache->need = NEED_NOTHING;
	return 0;
}

int cache_advance(struct cache *cache, struct weir_error *error) {
	// In this order, so that a read that has failed is never taken for an answer.
	bool answered = cache->reading && !cache->read.busy;
	if (cache->disk->failed) {
		*error = cache->disk->error;
		return -1;
	}
	cache->walk.in_turn = false;
	// `commit` may clear the state during a read, whose answer then holds forgotten keys.
	if (answered && cache->read.era != cache->era)
		cache->reading = false;
	if (cache->reading)
		return answered ? finish_read(cache, error) : 0;
	return cache_waits(cache) ? meet_need(cache, error) : 0;
}

bool cache_can_freeze(struct cache *cache) {
	return !cache->image.held && is_at_rest(cache->hot);
}

struct cache_image *cache_freeze(struct cache *cache, struct weir_error *error) {
	if (write_hot(cache, ERRAND_SAVE, error) < 0)
		return NULL;
	cache->image = (struct cache_image){cache->disk, cache->era, true};
	return &cache->image;
}
