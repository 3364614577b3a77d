// Whether two views of a job and its inputs are the same, and if not, the name of what differs.
#pragma once

#include "control/job/job.h"

// What this node's `inspect` callbacks found: {stage: {"shared": {name: value}, "local": {...}}}.
json_t *facts_of_node(const struct job *job, uint32_t node);
// `facts` has each node's by its name.
int match_shared_facts(json_t *facts, struct weir_error *error);

// The stages as a manifest records them.
json_t *manifest_stages(const struct job *job);
// The stages' order, parallelism and exchanges. Frames in flight fit only the same shape.
json_t *manifest_shape(const struct job *job);

// Whether this node can go on from the checkpoint. Blocks.
struct storage;
int match_checkpoint(
	const struct job *job, uint32_t node, struct storage *storage, json_t *manifest,
	struct weir_error *error);
