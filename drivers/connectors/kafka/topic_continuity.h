// Checks that a task is still reading the same log: that the topic has not been recreated,
// truncated, or replaced by one on another cluster. Offsets alone would not show that.
#pragma once

#include "drivers/connectors/kafka/partitions.h"

extern const char *const on_replaced_topic_choices[];
enum on_replaced_topic { REPLACED_FAIL, REPLACED_EARLIEST, REPLACED_KEEP_OFFSETS };

struct continuity {
	struct partitions *partitions;
	struct kafka_client client; // from client_open_lookup
	int32_t partition_count;    // of the topic, when the task started
	uint64_t cluster;
	uint64_t due; // the time of the next check
	size_t turn;  // the partition that it starts with
};

// These return 0, WEIR_CLOSED or -1.

// Compares restored positions with the topic, and gives the positions fingerprints if they lack
// any.
int continuity_start(struct continuity *continuity);
// For a running task, before it takes more messages. Does nothing until it is due.
int continuity_check(struct continuity *continuity);
// The same after a bounded task's last message, where it waits for the brokers to answer.
int continuity_finish(struct continuity *continuity);
