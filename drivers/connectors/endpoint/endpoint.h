// Operators with a `run` callback get a thread. On the worker, their task runs one of these
// adapters, which trade crates with that thread.
#pragma once

#include "dataplane/task/task.h"

// Makes `task` front for its stage's `run` operator.
void endpoint_adapt(struct weir_task *task);
