#pragma once

#include <rte_mbuf.h>

// Gives up a port's reference to a frame that it has copied out. The other reference, if any, is
// the same worker's, so this can do without DPDK's locked instruction, which would wait for the
// copy to reach memory.
static inline void port_release(struct rte_mbuf *frame) {
	const uint16_t references = rte_mbuf_refcnt_read(frame);
	if (references > 1)
		rte_mbuf_refcnt_set(frame, references - 1);
	else
		rte_pktmbuf_free(frame);
}
