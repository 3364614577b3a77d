// Disks for keyed state: each is a RocksDB database with a thread of its own, in a working folder
// that the process has to itself.
#pragma once

#include "dataplane/state/kv_store.h"
#include "drivers/state/workspace.h"

struct rocksdb_factory {
	struct kv_factory factory;
	struct workspace workspace;
};

// Refuses, saying why, in a build without RocksDB.
int rocksdb_check(struct weir_error *error);

// The working folder is made within `parent` (NULL for the default) with the first disk. Disks are
// made by one thread at a time.
void rocksdb_factory_init(struct rocksdb_factory *factory, const char *parent);
// Removes the working folder.
void rocksdb_factory_close(struct rocksdb_factory *factory);
