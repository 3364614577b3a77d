// A mempool's driver is in DPDK's library, so ThreadSanitizer does not see its lock. This tells it
// no more than a pool promises: freeing an object comes before the next allocation of that object.
#include <pthread.h>
#include <rte_mempool.h>
#include <sanitizer/tsan_interface.h>

int real_set_ops(struct rte_mempool *pool, const char *name, void *config) __asm__(
	"__real_rte_mempool_set_ops_byname");
int set_ops(struct rte_mempool *pool, const char *name, void *config) __asm__(
	"__wrap_rte_mempool_set_ops_byname");

static struct rte_mempool_ops drivers[RTE_MEMPOOL_MAX_OPS_IDX];

static int enqueue(struct rte_mempool *pool, void *const *objects, unsigned count) {
	for (unsigned i = 0; i < count; i++)
		__tsan_release(objects[i]);
	return drivers[pool->ops_index].enqueue(pool, objects, count);
}

static int dequeue(struct rte_mempool *pool, void **objects, unsigned count) {
	const int result = drivers[pool->ops_index].dequeue(pool, objects, count);
	for (unsigned i = 0; result == 0 && i < count; i++)
		__tsan_acquire(objects[i]);
	return result;
}

static void interpose(void) {
	for (uint32_t i = 0; i < rte_mempool_ops_table.num_ops; i++) {
		drivers[i] = rte_mempool_ops_table.ops[i];
		rte_mempool_ops_table.ops[i].enqueue = enqueue;
		rte_mempool_ops_table.ops[i].dequeue = dequeue;
	}
}

// By now EAL has loaded the drivers, and no pool of weir's is in use.
int set_ops(struct rte_mempool *pool, const char *name, void *config) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, interpose);
	return real_set_ops(pool, name, config);
}
