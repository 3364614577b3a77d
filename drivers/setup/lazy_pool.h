// A mempool whose mbufs are set up when they are first needed. A job with many channels must be
// able to hold several frames for each, but it rarely does, so most of its pool is never touched
// and takes no memory.
#pragma once

#include "dataplane/transport/port.h"
#include "drivers/host/pages.h"

#include <rte_mempool.h>

// `room` is the number of bytes after the headroom.
static inline uint32_t mbuf_element_size(uint16_t room) {
	return sizeof(struct rte_mbuf) + PORT_MBUF_PRIVATE + RTE_PKTMBUF_HEADROOM + room;
}

// The memory that one mbuf takes in a pool.
static inline uint32_t mbuf_cost(uint16_t room) {
	return rte_mempool_calc_obj_size(mbuf_element_size(room), 0, NULL);
}

// Backs an empty pktmbuf pool with `pages`, which must have room for all its objects. Returns 0 or
// a negative errno value, as DPDK does.
int lazy_pool_attach(struct rte_mempool *mempool, const struct pages *pages);

// Such a pool without EAL, which takes long to start and loads every driver. It has no caches. NULL
// when out of memory.
struct rte_mempool *lazy_pool_new(const struct pages *pages, uint32_t count, uint16_t room);
void lazy_pool_free(struct rte_mempool *mempool);
