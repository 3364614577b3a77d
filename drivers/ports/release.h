#pragma once

#include <rte_mbuf.h>

// Drops a port's reference to a frame that it has copied out. Any other reference belongs to the
// same worker, so this avoids DPDK's atomic decrement, which would stall until the copy reached
// memory.
static inline void port_release(struct rte_mbuf *frame) {
	const uint16_t references = rte_mbuf_refcnt_read(frame);
	if (references > 1)
		rte_mbuf_refcnt_set(frame, references - 1);
	else
		rte_pktmbuf_free(frame);
}
