// Whether two views of a job and its inputs are the same, and if not, the name of what differs.
#pragma once

#include "control/job/job.h"

// What this node's `inspect` callbacks found: {stage: {"shared": {name: value}, "local": {...}}}.
json_t *facts_of_node(const struct job *job, uint32_t node);
// `facts` has each node's by its name.
int match_shared_facts(json_t *facts, struct weir_error *error);

// Whether this node can go on from the checkpoint. Blocks.
struct storage;
int match_checkpoint(
	const struct job *job, uint32_t node, struct storage *storage, json_t *manifest,
	struct weir_error *error);
