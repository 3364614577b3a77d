// Keyed state in RocksDB. Every call blocks, and takes entries as keyed_write writes them.
//
// Each stored key is prefixed with its key group. There is no write-ahead log, because after a
// crash the state comes from a checkpoint.
#pragma once

#include "dataplane/state/kv_store.h"

struct database;

// Creates the database if the folder has none. `path` must stay valid until it is closed.
struct database *
database_open(const char *path, const struct kv_config *config, struct weir_error *error);
// Loses what has not been saved.
void database_close(struct database *database);

int database_put(struct database *database, struct weir_bytes entries, struct weir_error *error);
// As KV_FETCH.
int database_fetch(struct database *database, struct buffer *entries, struct weir_error *error);

// As KV_FIRST_KEYS if `from_start`, and otherwise as KV_NEXT_KEYS.
int database_scan(
	struct database *database, bool from_start, struct buffer *entries,
	struct weir_error *error);

// Makes `folder` a copy of the database, in which the tables are hard links.
int database_save(struct database *database, const char *folder, struct weir_error *error);
