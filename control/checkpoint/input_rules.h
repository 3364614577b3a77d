// A run reads its input by the same rules from start to end. Otherwise a saved position could refer
// to another file, or half of a sum could be read with another decimal mark.
#pragma once

#include "control/checkpoint/manifest.h"

// The rules of the run that wrote `manifest`. The first release did not record them.
enum input_rules input_rules_of(const struct manifest *manifest);

// Sets the job's rules from the checkpoint that it will start from, if any. Call it before
// job_inspect. `from` is a savepoint or NULL. Blocks.
void input_rules_choose(struct job *job, const char *from, bool fresh);
