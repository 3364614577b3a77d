// The state backend for more keys than fit in memory: two bounded tables in front of a store.
//
// The operator works on the hot table. When that is full it is written to the store and kept as the
// warm table, from which keys that are still in use move back. A key that is in neither is fetched,
// along with the others that its batch lacks, and until then the state is "not ready".
//
// Values must not move while an operator's callback runs. So the calls that it makes only note what
// they need, and `advance` does that work between callbacks. The config's `wake` says when.
#pragma once

#include "dataplane/state/kv_store.h"

#define CACHE_MEMORY_MIN (16U << 20)

// The config's memory is for the tables and the store together. `seed` is as for keyed_new.
struct state_backend *cache_new(
	struct kv_factory *factory, struct kv_config config, uint64_t seed,
	struct weir_error *error);
