// Two ports joined in memory, on virtual time, for the targets that forge datagrams.
#pragma once

#include "dataplane/base/env.h"
#include "dataplane/transport/transport.h"

struct memory_port {
	struct port_queue queue;
	struct rte_mbuf *arrived[PORT_BURST];
	uint16_t count;
};

struct rig {
	struct env env;
	uint64_t now;
	uint64_t draws;
	bool joined; // otherwise what the ports send is lost
	struct rte_mempool *pool;
	struct memory_port ports[2]; // at 127.0.0.1 and 127.0.0.2
};

extern struct rig rig;

// Starts DPDK, so call it once in a process.
struct rte_mempool *fuzz_pool_new(uint32_t count, uint16_t size);

// Come before and after each input. rig_end aborts if an mbuf has leaked.
void rig_begin(void);
void rig_end(void);

// A datagram that the link is to have sent, yet to be sealed.
struct rte_mbuf *rig_datagram(struct link *link, uint8_t type, struct weir_bytes body);
// From the first port to the second.
void rig_deliver(struct rte_mbuf *datagram, uint32_t size);
