// Disks for keyed state: each is a RocksDB database with a thread of its own, in a working folder
// that the process has to itself.
#pragma once

#include "dataplane/state/disk.h"
#include "drivers/state/workspace.h"

struct rocksdb_maker {
	struct disk_maker maker;
	struct workspace workspace;
};

// Refuses, saying why, in a build without RocksDB.
int rocksdb_check(struct weir_error *error);

// The working folder is made within `parent` (NULL for the default) with the first disk. Disks are
// made by one thread at a time.
void rocksdb_maker_init(struct rocksdb_maker *maker, const char *parent);
// Removes the working folder.
void rocksdb_maker_close(struct rocksdb_maker *maker);
