// The interface to one task's keyed state, which holds a value of fixed size for each key. There
// are two backends: a hash table in memory (keyed.h), and a cache in front of RocksDB (cache.h).
//
// An "entry" is a key with its value. A run of entries is passed as keyed_entry_append writes it.
#pragma once

#include "dataplane/base/buffer.h"

#include <weir.h>

struct keyed_snapshot;
struct kv_store;

// The state as it was at a barrier. Any one thread may write it out and then release it. A
// checkpoint has one layout for a table and another for a store, so exactly one of the two is set.
struct state_snapshot {
	void (*release)(struct state_snapshot *snapshot);
	struct keyed_snapshot *table;
	struct kv_store *store;
	uint32_t clear_count; // checkpoints with the same count can share the store's files
};

struct state_backend {
	const struct state_backend_ops *ops;
	// A call has returned "not ready". Calls keep doing so until `advance` clears this.
	bool waits;
};

struct state_backend_ops {
	// In the operator's callbacks: as weir_state_lookup, weir_state_next and weir_state_clear.
	int (*lookup)(
		struct state_backend *state, const struct weir_batch *batch, void **values,
		struct weir_error *error);
	enum weir_walk (*next)(
		struct state_backend *state, uint64_t *cursor, struct weir_state_item *item,
		struct weir_error *error);
	int (*clear)(struct state_backend *state, struct weir_error *error);

	// Between callbacks. `advance` starts and finishes I/O, and is NULL if the backend does
	// none. A new snapshot can be taken only once the previous one has been released.
	int (*advance)(struct state_backend *state, struct weir_error *error);
	bool (*can_snapshot)(struct state_backend *state);
	struct state_snapshot *(*snapshot)(struct state_backend *state, struct weir_error *error);

	// In a restore, before the task starts; these block. `load` adds or replaces entries, and
	// `fetch` fills in the values of those entries whose keys the state has.
	int (*load)(
		struct state_backend *state, struct weir_bytes entries, struct weir_error *error);
	int (*fetch)(struct state_backend *state, struct buffer *entries, struct weir_error *error);
	// Gives the store, to be filled with a checkpoint's files. NULL if the backend has none.
	struct kv_store *(*store_to_fill)(struct state_backend *state);

	// After any snapshot has been released.
	void (*free)(struct state_backend *state);
};
