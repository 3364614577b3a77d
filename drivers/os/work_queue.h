// A queue of blocking work, and the threads that run it. With one thread, items run in order.
#pragma once

#include "dataplane/base/mpsc_queue.h"
#include "drivers/os/threads.h"
#include <semaphore.h>

#define WORK_QUEUE_THREADS_MAX 4

typedef void work_function(void *context, struct mpsc_node *item);

struct work_queue {
	work_function *run;
	void *context;
	pthread_mutex_t pop_lock; // the MPSC queue allows only one taker at a time
	struct mpsc_queue items;
	sem_t posted; // once for each item, and once for each thread that is to stop
	pthread_t threads[WORK_QUEUE_THREADS_MAX];
	uint32_t thread_count;
};

// `name` is as for thread_start. Stop the queue even after an error.
int work_queue_start(
	struct work_queue *queue, const char *name, uint32_t threads, work_function *run,
	void *context, struct weir_error *error);
// Takes no lock, so a worker may call it.
void work_queue_submit(struct work_queue *queue, struct mpsc_node *item);
// Waits until all submitted items have run. A zeroed queue may be stopped.
void work_queue_stop(struct work_queue *queue);
