// Keyed state in a checkpoint, which has two layouts. A table in memory is saved as an array of
// blobs, oldest first: a full one, and then the changes of each later checkpoint. A store is saved
// as an object with a blob for each of its files. All calls block.
#pragma once

#include "control/checkpoint/blob.h"
#include "dataplane/state/kv_store.h"

// The member of a task's entry in the manifest that holds each layout.
#define TABLE_FIELD "keyed"
#define STORE_FIELD "rocksdb"

// The blobs that make up a task's keyed state in one checkpoint.
struct chain {
	json_t *blobs;
	uint32_t generation; // of a table's latest snapshot, or a store's clear count
	uint32_t checkpoint;
};

struct state_writer {
	struct kv_store *store; // set by state_write
	struct storage *storage;
	struct blob_name name;
	uint32_t stage;
	uint32_t task;
	struct chain earlier; // of a complete checkpoint to build on; zeroed to write everything
	// The outcome. The caller frees the chain's blobs, also after an error.
	const char *field;
	struct chain chain;
	uint64_t size;
	uint64_t written_size;
};

int state_write(
	struct state_writer *writer, struct state_snapshot *snapshot, struct weir_error *error);
// The generation that the table's next blob should hold the changes since; 0 to start a new chain.
uint32_t chain_base(const struct chain *chain, const struct keyed_snapshot *table);

// Fills a new store with its saved files, and opens it.
int state_read_store(
	struct storage *storage, json_t *files, struct kv_store *store, struct weir_error *error);
