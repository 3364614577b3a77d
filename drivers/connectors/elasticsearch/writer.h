// An index as the committer's target, for row_sink.h.
//
// A document cannot be taken back, so with checkpoints it is sent only when its checkpoint is
// complete. Without them nothing is ever replayed, and it is sent at once.
#pragma once

#include "drivers/connectors/committer/committer.h"

extern const struct commit_target es_target;

// The operator's `run`.
int es_writer_run(struct weir_task *task, struct weir_endpoint *endpoint);
