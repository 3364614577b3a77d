// A mempool whose mbufs are set up when they are first needed. A job with many channels must be
// able to hold several frames for each, but it rarely does, so most of its pool is never touched
// and takes no memory.
#pragma once

#include "drivers/host/pages.h"

struct rte_mempool;

// Backs an empty pktmbuf pool with `pages`, which must have room for all its objects. Returns 0 or
// a negative errno value, as DPDK does.
int lazy_pool_attach(struct rte_mempool *mempool, const struct pages *pages);
