// The state backend that keeps all keys in one table in memory.
#include "dataplane/base/list.h"
#include "dataplane/state/pages.h"

static struct keyed_state *table_of(struct state_backend *state) {
	return OWNER(state, struct keyed_state, backend);
}

static int
lookup(struct state_backend *state, const struct weir_batch *batch, void **values,
       struct weir_error *error) {
	return keyed_lookup(table_of(state), batch, values, error);
}

static enum weir_walk
next(struct state_backend *state, uint64_t *cursor, struct weir_state_item *item,
     struct weir_error *error) {
	return keyed_next(table_of(state), cursor, item, error);
}

static int clear(struct state_backend *state, struct weir_error *error) {
	return keyed_clear(table_of(state), error);
}

static bool can_snapshot(struct state_backend *state) {
	return keyed_can_snapshot(table_of(state));
}

static void release_snapshot(struct state_snapshot *snapshot) {
	keyed_release(snapshot->table);
}

static struct state_snapshot *take_snapshot(struct state_backend *state, struct weir_error *error) {
	struct keyed_snapshot *snapshot = keyed_take_snapshot(table_of(state), error);
	if (snapshot == NULL)
		return NULL;
	snapshot->base = (struct state_snapshot){release_snapshot, snapshot};
	return &snapshot->base;
}

static int load(struct state_backend *state, struct weir_bytes entries, struct weir_error *error) {
	return keyed_load(table_of(state), entries, error);
}

static int fetch(struct state_backend *state, struct buffer *entries, struct weir_error *error) {
	(void)error;
	const struct keyed_state *table = table_of(state);
	struct weir_bytes rest = buffer_bytes(entries);
	for (struct weir_record entry; keyed_entry_take(&rest, table->value_size, &entry);) {
		const void *value = keyed_peek(table, entry);
		if (value != NULL)
			memcpy((void *)entry.value, value, table->value_size);
	}
	return 0;
}

static void free_backend(struct state_backend *state) {
	keyed_free(table_of(state));
}

struct state_backend *
memory_backend_new(uint32_t value_size, uint64_t seed, struct weir_error *error) {
	static const struct state_backend_ops ops = {lookup,       next,          clear, NULL,
	                                             can_snapshot, take_snapshot, load,  fetch,
	                                             NULL,         free_backend};
	struct keyed_state *table = keyed_new(value_size, seed, error);
	if (table == NULL)
		return NULL;
	table->backend.ops = &ops;
	return &table->backend;
}
