// One task's keyed state: a value of fixed size for each key, in memory.
//
// A snapshot only copies the list of pages. While another thread writes it out, the worker copies
// a page before changing it. Every entry carries the generation of its last change, so an
// incremental checkpoint holds the changed keys and no others.
#pragma once

#include "dataplane/base/counter.h"
#include "dataplane/state/backend.h"

struct keyed_state;

// `seed` should be random, so that nobody can choose keys that collide.
struct keyed_state *keyed_new(uint32_t value_size, uint64_t seed, struct weir_error *error);
// The same, behind the interface that the runtime uses.
struct state_backend *
memory_backend_new(uint32_t value_size, uint64_t seed, struct weir_error *error);
// After any snapshot has been released.
void keyed_free(struct keyed_state *state);

// As weir_state_lookup. It stops early rather than copy many pages in one call.
int keyed_lookup(
	struct keyed_state *state, const struct weir_batch *batch, void **values,
	struct weir_error *error);
// As weir_state_next.
enum weir_walk keyed_next(
	struct keyed_state *state, uint64_t *cursor, struct weir_state_item *item,
	struct weir_error *error);
// As weir_state_clear. A snapshot that is being written keeps its keys.
int keyed_clear(struct keyed_state *state, struct weir_error *error);

// ---- For a table in front of a store ----

// As keyed_lookup, but it stops at the first key that is new.
int keyed_lookup_known(
	struct keyed_state *state, const struct weir_batch *batch, void **values,
	struct weir_error *error);
// The key's value, or NULL. It changes nothing.
const void *keyed_peek(const struct keyed_state *state, struct weir_record record);
// Adds the key with its value, unless the table has it. The entry counts as unchanged, so snapshots
// leave it out until it has been looked up.
int keyed_add_clean(struct keyed_state *state, struct weir_record record, struct weir_error *error);
// The memory in use, with the pages that a snapshot holds.
uint64_t keyed_footprint(const struct keyed_state *state);

// ---- Snapshots ----

struct keyed_snapshot {
	struct state_snapshot base;
	struct page *pages;
	uint32_t page_count;
	uint32_t generation; // rises with each snapshot of a table
	// The generation in which the table was last cleared. An incremental checkpoint cannot
	// build on an earlier one.
	uint32_t cleared_in;
	uint32_t value_size;
	uint64_t full_size; // the bytes that writing all of it would take
	bool owns_pages;    // the state has been cleared, so only the snapshot refers to them
	// The writing thread raises this. The worker may change the pages below it without copying
	// them.
	_Atomic uint32_t pages_written;
	atomic_bool released;
};

// A table has at most one snapshot at a time.
bool keyed_can_snapshot(struct keyed_state *state);
struct keyed_snapshot *keyed_take_snapshot(struct keyed_state *state, struct weir_error *error);

// ---- Writing a snapshot, which any one thread may do ----

typedef int keyed_sink(void *context, struct weir_bytes bytes, struct weir_error *error);

// Writes the keys that changed after generation `base` (0 for all), each as a 32-bit key size, the
// key and the value. Once for each snapshot.
int keyed_write(
	struct keyed_snapshot *snapshot, uint32_t base, keyed_sink *sink, void *context,
	struct weir_error *error);
void keyed_release(struct keyed_snapshot *snapshot);

// One entry as keyed_write writes it. A NULL value is written as zeros.
void keyed_entry_append(struct buffer *entries, struct weir_record record);
// False at the end, or if `entries` is cut short.
bool keyed_entry_take(struct weir_bytes *entries, uint32_t value_size, struct weir_record *record);

// Reads what keyed_write wrote.
int keyed_load(struct keyed_state *state, struct weir_bytes written, struct weir_error *error);
