// Keyed state that may outgrow memory: two bounded tables in front of a disk.
//
// The operator works on the hot table. When that is full it goes to the disk and stays on as the
// warm one, from which keys that are still in use move back. A key in neither is fetched, along
// with the others that its batch lacks, and until then the state is "not ready".
//
// Values must stay put while an operator's callback runs. So the calls that it makes only note what
// they need, and cache_advance sees to that between callbacks.
#pragma once

#include "dataplane/state/disk.h"

#define CACHE_MEMORY_MIN (16U << 20)

struct cache;

// The state at a checkpoint: the files that disk_ops.each_file gives.
struct cache_image {
	struct disk *disk;
	uint32_t era;
	atomic_bool held;
};

// The config's memory is for the tables and the disk together.
struct cache *cache_new(
	struct disk_maker *maker, struct disk_config config, uint64_t seed,
	struct weir_error *error);
// After any image has been released.
void cache_free(struct cache *cache);
// For a restore to fill, before the task starts.
struct disk *cache_disk_to_fill(struct cache *cache);

// As keyed_lookup, keyed_next and keyed_clear.
int cache_lookup(
	struct cache *cache, const struct weir_batch *batch, void **values,
	struct weir_error *error);
enum weir_walk cache_next(
	struct cache *cache, uint64_t *cursor, struct weir_state_item *item,
	struct weir_error *error);
int cache_clear(struct cache *cache, struct weir_error *error);

// Whether a call was not ready, and would still not be. The disk's `wake` says when to advance.
bool cache_waits(const struct cache *cache);

// These three are for between callbacks. There is one image at a time.
int cache_advance(struct cache *cache, struct weir_error *error);
bool cache_can_freeze(struct cache *cache);
struct cache_image *cache_freeze(struct cache *cache, struct weir_error *error);

// From any thread.
static inline void cache_image_release(struct cache_image *image) {
	image->held = false;
}
