#include "drivers/os/work_queue.h"

#include <assert.h>

static void *serve(void *argument) {
	struct work_queue *queue = argument;
	for (;;) {
		if (sem_wait(&queue->posted) < 0) // interrupted by a signal
			continue;
		pthread_mutex_lock(&queue->pop_lock);
		struct mpsc_node *item = mpsc_pop(&queue->items);
		pthread_mutex_unlock(&queue->pop_lock);
		if (item == NULL)
			return NULL;
		queue->run(queue->context, item);
	}
}

int work_queue_start(
	struct work_queue *queue, const char *name, uint32_t threads, work_function *run,
	void *context, struct weir_error *error) {
	assert(threads <= WORK_QUEUE_THREADS_MAX);
	*queue = (struct work_queue){run, context, PTHREAD_MUTEX_INITIALIZER};
	sem_init(&queue->posted, 0, 0);
	for (; queue->thread_count < threads; queue->thread_count++)
		if (thread_start(&queue->threads[queue->thread_count], name, serve, queue, error) <
		    0)
			return -1;
	return 0;
}

void work_queue_submit(struct work_queue *queue, struct mpsc_node *item) {
	mpsc_push(&queue->items, item);
	sem_post(&queue->posted);
}

void work_queue_stop(struct work_queue *queue) {
	for (uint32_t i = 0; i < queue->thread_count; i++)
		sem_post(&queue->posted);
	while (queue->thread_count > 0)
		pthread_join(queue->threads[--queue->thread_count], NULL);
}
