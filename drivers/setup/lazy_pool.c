#include "drivers/setup/lazy_pool.h"

#include <errno.h>
#include <pthread.h>
#include <rte_mbuf.h>
#include <rte_spinlock.h>
#include <stdlib.h>

struct lazy_pool {
	rte_spinlock_t lock;
	uint8_t *next_unused;
	uint32_t unused; // objects that have never been handed out
	uint32_t stacked;
	void *stack[]; // objects that have come back, the latest on top
};

static void *set_up_mbuf(struct rte_mempool *mempool, struct lazy_pool *pool) {
	void *mbuf = pool->next_unused + mempool->header_size;
	pool->next_unused += mempool->header_size + mempool->elt_size + mempool->trailer_size;
	pool->unused--;
	*rte_mempool_get_header(mbuf) =
		(struct rte_mempool_objhdr){.mp = mempool, .iova = (uintptr_t)mbuf};
	rte_pktmbuf_init(mempool, NULL, mbuf, 0);
	return mbuf;
}

static int take(struct rte_mempool *mempool, void **mbufs, unsigned count) {
	struct lazy_pool *pool = mempool->pool_data;
	rte_spinlock_lock(&pool->lock);
	const bool enough = count <= pool->stacked + pool->unused;
	for (unsigned i = 0; enough && i < count; i++)
		mbufs[i] = pool->stacked > 0 ? pool->stack[--pool->stacked]
					     : set_up_mbuf(mempool, pool);
	rte_spinlock_unlock(&pool->lock);
	return enough ? 0 : -ENOBUFS;
}

static int give_back(struct rte_mempool *mempool, void *const *mbufs, unsigned count) {
	struct lazy_pool *pool = mempool->pool_data;
	rte_spinlock_lock(&pool->lock);
	memcpy(pool->stack + pool->stacked, mbufs, count * sizeof(*mbufs));
	pool->stacked += count;
	rte_spinlock_unlock(&pool->lock);
	return 0;
}

static unsigned count_available(const struct rte_mempool *mempool) {
	struct lazy_pool *pool = mempool->pool_data;
	rte_spinlock_lock(&pool->lock);
	const unsigned count = pool->stacked + pool->unused;
	rte_spinlock_unlock(&pool->lock);
	return count;
}

static int create(struct rte_mempool *mempool) {
	const struct pages *pages = mempool->pool_config;
	struct lazy_pool *pool = malloc(sizeof(*pool) + mempool->size * sizeof(*pool->stack));
	if (pool == NULL)
		return -ENOMEM;
	*pool = (struct lazy_pool){RTE_SPINLOCK_INITIALIZER, pages->start, mempool->size};
	mempool->pool_data = pool;
	return 0;
}

static void destroy(struct rte_mempool *mempool) {
	free(mempool->pool_data);
}

static const struct rte_mempool_ops lazy_ops = {"weir_lazy", create, destroy,
                                                give_back,   take,   count_available};

static void register_ops(void) {
	rte_mempool_register_ops(&lazy_ops);
}

int lazy_pool_attach(struct rte_mempool *mempool, const struct pages *pages) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_ops);
	const int result = rte_mempool_set_ops_byname(mempool, lazy_ops.name, (void *)pages);
	return result != 0 ? result : create(mempool);
}
