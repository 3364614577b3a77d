// Fills an execution's unopened tasks from a checkpoint, whatever its parallelism was.
#pragma once

#include "control/checkpoint/manifest.h"
#include "control/cluster/execution.h"

// For a manifest that match_checkpoint has accepted. Blocks.
int restore_execution(
	struct execution *execution, struct storage *storage, const struct manifest *manifest,
	struct weir_error *error);
