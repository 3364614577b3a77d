// Gathers a task's records into batches, and sends them at the stage's rate.
#pragma once

#include "dataplane/base/buffer.h"

enum { BATCHER_RECORDS = 4096 };

struct batcher {
	struct weir_endpoint *endpoint;
	double record_time; // nanoseconds; 0 for no limit
	uint64_t due;
	uint32_t limit; // records in a batch
	uint32_t count;
	struct weir_record records[BATCHER_RECORDS];
};

// `rate` is this task's, in records a second; 0 for no limit.
void batcher_start(struct batcher *batcher, struct weir_endpoint *endpoint, double rate);
// Records without a `value` take theirs, in order, from `rewritten`, which is emptied. Returns 0,
// WEIR_CLOSED or -1.
int batcher_flush(struct batcher *batcher, struct buffer *rewritten);
