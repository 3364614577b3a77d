// Makes the key-value stores for keyed state. Each is a RocksDB database with a thread of its own,
// in a working folder that belongs to this process.
#pragma once

#include "dataplane/state/kv_store.h"
#include "drivers/state/workspace.h"

struct rocksdb_factory {
	struct kv_factory factory;
	struct workspace workspace;
};

// Refuses, saying why, in a build without RocksDB.
int rocksdb_check(struct weir_error *error);

// The working folder is created in `parent` (NULL for the default) along with the first store. Only
// one thread at a time may make stores.
void rocksdb_factory_init(struct rocksdb_factory *factory, const char *parent);
// Removes the working folder.
void rocksdb_factory_close(struct rocksdb_factory *factory);
