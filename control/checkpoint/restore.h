// Fills a execution's unopened tasks from a checkpoint, whatever its parallelism was.
#pragma once

#include "control/cluster/execution.h"

// For a manifest that match_checkpoint has accepted. Blocks.
int restore_execution(
	struct execution *execution, struct storage *storage, json_t *manifest,
	struct weir_error *error);
