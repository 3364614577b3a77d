// Finds results that would never appear because their input never ends.
#pragma once

#include "control/job/job.h"

// Rejects a job in which a sink waits for a WEIR_EMITS_AT_END stage that has an endless source. A
// sink that discards its input is not waiting for anything.
int endless_check(const struct job *job, struct weir_error *error);
