// The threads that do a node's blocking work.
#pragma once

#include "control/cluster/platform.h"

#include <pthread.h>

#define CHORE_THREADS 4

struct chore_pool {
	struct platform *platform;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct mailbox queue;
	bool closing;
	pthread_t threads[CHORE_THREADS];
	uint32_t thread_count;
};

// A finished chore goes to the platform's mailbox. Stop the pool even after an error.
int chore_pool_start(struct chore_pool *pool, struct platform *platform, struct weir_error *error);
void chore_pool_submit(struct chore_pool *pool, struct chore *chore);
// Waits for the chores that were submitted. A zeroed pool may be stopped.
void chore_pool_stop(struct chore_pool *pool);
