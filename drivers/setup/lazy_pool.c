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

int lazy_pool_attach(struct rte_mempool *mempool, const struct pages *pages) {
	// DPDK has room for few drivers, and libweir and libweir-transport may both be loaded.
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&lock);
	if (rte_mempool_set_ops_byname(mempool, lazy_ops.name, (void *)pages) != 0)
		rte_mempool_register_ops(&lazy_ops);
	const int result = rte_mempool_set_ops_byname(mempool, lazy_ops.name, (void *)pages);
	pthread_mutex_unlock(&lock);
	return result != 0 ? result : create(mempool);
}

struct rte_mempool *lazy_pool_new(const struct pages *pages, uint32_t count, uint16_t room) {
	struct rte_pktmbuf_pool_private sizes = {RTE_PKTMBUF_HEADROOM + room, PORT_MBUF_PRIVATE};
	struct rte_mempool_objsz object;
	rte_mempool_calc_obj_size(mbuf_element_size(room), 0, &object);
	struct rte_mempool *mempool =
		aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*mempool) + RTE_CACHE_LINE_SIZE);
	if (mempool == NULL)
		return NULL;
	*mempool = (struct rte_mempool){
		.size = count,
		.elt_size = object.elt_size,
		.header_size = object.header_size,
		.trailer_size = object.trailer_size,
		.private_data_size = sizeof(sizes)};
	rte_pktmbuf_pool_init(mempool, &sizes);
	if (lazy_pool_attach(mempool, pages) == 0)
		return mempool;
	free(mempool);
	return NULL;
}

void lazy_pool_free(struct rte_mempool *mempool) {
	if (mempool != NULL)
		destroy(mempool);
	free(mempool);
}
