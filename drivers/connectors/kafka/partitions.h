// A task's share of a topic: partition P belongs to task P % parallelism, as its saved entry does.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/kafka/client.h"

#define ENDLESS INT64_MAX

// Saved as it is, so little-endian.
struct offsets {
	int64_t next;
	int64_t end; // or ENDLESS
};

struct partition {
	struct offsets offsets;
	int32_t number;
	bool fetching;
};

struct partitions {
	struct weir_task *task;
	struct buffer all; // of struct partition, in order and with none left out
};

// In `open`: from the checkpoint, or else from the brokers, in which case they are saved at once.
int partitions_open(struct partitions *partitions, struct weir_task *task, struct client *client);
// Adds those below `count` that it lacks, which are newer than the job and so are read whole.
int partitions_extend(struct partitions *partitions, int64_t count);
// NULL if it is not there.
struct partition *partitions_find(const struct partitions *partitions, int32_t number);

static inline struct partition *partitions_begin(const struct partitions *partitions) {
	return (struct partition *)partitions->all.data;
}

static inline size_t partitions_count(const struct partitions *partitions) {
	return partitions->all.size / sizeof(struct partition);
}
