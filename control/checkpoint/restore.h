// Fills a crew's unopened tasks from a checkpoint, whatever its parallelism was.
#pragma once

#include "control/cluster/crew.h"

// For a manifest that match_checkpoint has accepted. Blocks.
int restore_crew(
	struct crew *crew, struct storage *storage, json_t *manifest, struct weir_error *error);
