// Follows a topic's partitions and their ends, on a thread of its own: the reading thread may be
// held by backpressure, which is just when the lag matters.
#pragma once

#include "drivers/connectors/kafka/client.h"

#include <semaphore.h>
#include <stdatomic.h>

enum { GAUGE_LAG };

struct topic_poller {
	struct weir_task *task;
	struct kafka_client *client;
	_Atomic int64_t offset_sum;      // of the next offsets to read; the reader keeps it
	_Atomic int32_t partition_count; // of the topic; 0 until known
	bool started;
	sem_t stop;
	pthread_t thread;
};

int poller_start(struct topic_poller *poller, struct weir_task *task, struct kafka_client *client);
void poller_stop(struct topic_poller *poller);
