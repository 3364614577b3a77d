// Whether two views of a job and its inputs are the same, and if not, the name of what differs.
#pragma once

#include "control/checkpoint/manifest.h"

// What this node's `inspect` callbacks found: {stage: {"shared": {name: value}, "local": {...}}}.
json_t *facts_of_node(const struct job *job, uint32_t node);
// Rejects nodes that see different shared input. `facts` holds each node's facts by its name.
int match_shared_facts(json_t *facts, struct weir_error *error);

// Whether the nodes in `facts` can go on from the checkpoint, whose files `storage` has. Blocks.
int match_checkpoint(
	const struct job *job, json_t *facts, struct storage *storage,
	const struct manifest *manifest, struct weir_error *error);
// A restore may move a stage to another folder, topic or table, but a job that has finished would
// leave the new one untouched. Rejects such a change since its last checkpoint.
int match_places(const struct job *job, const struct manifest *manifest, struct weir_error *error);
