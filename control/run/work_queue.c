#include "control/run/work_queue.h"
#include "drivers/os/threads.h"

// NULL when the pool closes.
static struct work_item *next_work_item(struct work_queue *pool) {
	struct mpsc_node *queue_node = NULL;
	pthread_mutex_lock(&pool->lock);
	while ((queue_node = mpsc_pop(&pool->queue)) == NULL && !pool->closing)
		pthread_cond_wait(&pool->changed, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	return queue_node != NULL ? OWNER(queue_node, struct work_item, queue_node) : NULL;
}

static void *do_work_items(void *argument) {
	struct work_queue *pool = argument;
	for (struct work_item *work_item; (work_item = next_work_item(pool)) != NULL;) {
		work_item->work(work_item);
		mpsc_push(&pool->platform->finished, &work_item->queue_node);
		doorbell_ring(pool->platform->control);
	}
	return NULL;
}

int work_queue_start(struct work_queue *pool, struct platform *platform, struct weir_error *error) {
	*pool = (struct work_queue){platform, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
	for (; pool->thread_count < WORK_ITEM_THREADS; pool->thread_count++)
		if (thread_start(
			    &pool->threads[pool->thread_count], "weir-chores", do_work_items, pool,
			    error) < 0)
			return -1;
	return 0;
}

void work_queue_submit(struct work_queue *pool, struct work_item *work_item) {
	pthread_mutex_lock(&pool->lock);
	mpsc_push(&pool->queue, &work_item->queue_node);
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->changed);
}

void work_queue_stop(struct work_queue *pool) {
	if (pool->thread_count == 0)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->changed);
	for (uint32_t i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
}
