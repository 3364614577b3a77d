// The threads that do a node's blocking work.
#pragma once

#include "control/cluster/platform.h"

#include <pthread.h>

#define WORK_ITEM_THREADS 4

struct work_queue {
	struct platform *platform;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct mpsc_queue queue;
	bool closing;
	pthread_t threads[WORK_ITEM_THREADS];
	uint32_t thread_count;
};

// A finished work item goes to the platform's MPSC queue. Stop the pool even after an error.
int work_queue_start(struct work_queue *pool, struct platform *platform, struct weir_error *error);
void work_queue_submit(struct work_queue *pool, struct work_item *work_item);
// Waits for the work items that were submitted. A zeroed pool may be stopped.
void work_queue_stop(struct work_queue *pool);
