// A worker's pair of memif rings.
#pragma once

#include "dataplane/ethernet/ethernet.h"
#include "drivers/ports/memif/copier.h"
#include "drivers/ports/memif/session.h"

// One end of one ring. The two counters lie on lines that the other core writes, so each is read
// only when the last reading has been used up.
struct ring_end {
	struct memif_slot *slots;
	_Atomic uint16_t *own;
	const _Atomic uint16_t *peer;
	uint16_t mask;
	uint16_t position;
	uint16_t limit;
	uint16_t own_lead;  // of our counter over our position
	uint16_t peer_lead; // of our limit over the peer's counter
};

struct memif_queue {
	_Alignas(64) struct nic_queue nic;
	struct rte_mempool *pool;
	struct port_queue *port;
	uint16_t index;
	struct ring_end rx;
	struct ring_end tx;
	// The control thread sets `wanted`, and frees a session that is neither that nor `in_use`.
	struct memif_session *_Atomic wanted;
	struct memif_session *_Atomic in_use;
	struct copier copier;
};

void memif_queue_init(struct memif_queue *queue, uint16_t index, struct rte_mempool *pool);
