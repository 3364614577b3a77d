// A task's snapshot in storage: its sections in one blob, and its keyed state in a chain of others.
#pragma once

#include "control/checkpoint/blob.h"
#include "dataplane/runtime/snapshot.h"

// Both block.
json_t *
part_write(struct blob_writer *writer, const struct snapshot *snapshot, struct weir_error *error);
// The sections point into `content`.
int part_read(
	struct storage *storage, const json_t *reference, struct buffer *content,
	struct weir_bytes sections[SECTION_COUNT], struct weir_error *error);

// The blobs that add up to a task's keyed state, oldest first: a full one, then the changes.
// For state on a disk they are the files of its image instead, and the generation is their era.
struct chain {
	json_t *blobs;
	uint32_t generation; // of the last
	uint32_t checkpoint;
};

// The generation that the snapshot's blob should hold the changes since; 0 to start a new chain.
uint32_t chain_base(const struct chain *chain, const struct keyed_snapshot *snapshot);
// The chain's blobs if `base` is not 0, and then `blob`, which it takes.
json_t *chain_extended(const struct chain *chain, uint32_t base, json_t *blob);
