// A task's share of a topic: partition P belongs to task P % parallelism, as its saved entry does.
#pragma once

#include "drivers/connectors/kafka/fingerprint.h"

#define ENDLESS INT64_MAX

// Saved as it is, so little-endian. Checkpoints of format 1 have only the first two fields.
struct partition_position {
	int64_t next;
	int64_t end;                // or ENDLESS
	uint64_t cluster;           // see fingerprint_of_cluster
	struct fingerprint last;    // of the last message before `next`, or of one near it
	struct fingerprint checked; // `last` as it was when the topic was last found to be the same
};

struct partition {
	struct partition_position position;
	int32_t number;
	bool fetching;
	enum fingerprint_match match; // at the restore
};

struct partitions {
	struct weir_task *task;
	struct partition *all; // in order, and with none left out
	size_t count;
};

// In `open`. Both return 0 or -1.
int partitions_restore(struct partitions *partitions);
// For a new job: asks the brokers where it starts, and where it ends if it is bounded.
int partitions_choose(struct partitions *partitions, struct kafka_client *client);

// Adds the task's partitions below `count` that it does not have yet. They were created after the
// job, so they are read from offset 0.
int partitions_extend(struct partitions *partitions, int64_t count);
// NULL if it is not there.
struct partition *partitions_find(const struct partitions *partitions, int32_t number);

static inline struct weir_bytes partition_saved(const struct partition *partition) {
	return (struct weir_bytes){&partition->position, sizeof(partition->position)};
}
