#include "control/run/chores.h"
#include "drivers/host/threads.h"

// NULL when the pool closes.
static struct chore *next_chore(struct chore_pool *pool) {
	struct letter *letter = NULL;
	pthread_mutex_lock(&pool->lock);
	while ((letter = mailbox_take(&pool->queue)) == NULL && !pool->closing)
		pthread_cond_wait(&pool->changed, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	return letter != NULL ? OWNER(letter, struct chore, letter) : NULL;
}

static void *do_chores(void *argument) {
	struct chore_pool *pool = argument;
	for (struct chore *chore; (chore = next_chore(pool)) != NULL;) {
		chore->work(chore);
		mailbox_post(&pool->platform->finished, &chore->letter);
		bell_ring(pool->platform->control);
	}
	return NULL;
}

int chore_pool_start(struct chore_pool *pool, struct platform *platform, struct weir_error *error) {
	*pool = (struct chore_pool){platform, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
	for (; pool->thread_count < CHORE_THREADS; pool->thread_count++)
		if (thread_start(
			    &pool->threads[pool->thread_count], "weir-chores", do_chores, pool,
			    error) < 0)
			return -1;
	return 0;
}

void chore_pool_submit(struct chore_pool *pool, struct chore *chore) {
	pthread_mutex_lock(&pool->lock);
	mailbox_post(&pool->queue, &chore->letter);
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->changed);
}

void chore_pool_stop(struct chore_pool *pool) {
	if (pool->thread_count == 0)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->changed);
	for (uint32_t i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
}
