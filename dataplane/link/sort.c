// Reads a worker's port and rings, and gives each datagram to its link or to a sibling.
#include "dataplane/link/internal.h"

#include <rte_ring.h>
#include <string.h>

static struct link *sender_of(const struct hub *hub, const struct wire_header *header) {
	const struct hub_config *config = &hub->config;
	if (header->from_node >= config->node_count ||
	    header->from_worker >= workers_on(config, header->from_node))
		return NULL;
	return hub->by_peer[config->first_worker[header->from_node] + header->from_worker];
}

static bool hand_off(struct hub *hub, struct rte_mbuf *mbuf, uint8_t worker) {
	struct hub *sibling = hub->config.siblings[worker];
	// A peer learns how to reach a queue only from the hellos.
	bool steered = rte_pktmbuf_mtod(mbuf, const struct wire_header *)->type != WIRE_HELLO;
	if (rte_ring_enqueue(sibling->handoff, mbuf) != 0)
		return false;
	counter_add(&hub->handed_off, steered);
	bell_ring(sibling->config.bell);
	return true;
}

// Takes a datagram from the network. Returns whether it concerned a channel.
static bool sort_datagram(struct hub *hub, struct rte_mbuf *mbuf) {
	const struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	struct link *link = NULL;
	enum drop_reason reason = DROP_UNKNOWN_PEER;
	if (mbuf->data_len == 0 || header->magic != WIRE_MAGIC) {
		reason = DROP_NOT_OURS;
	} else if (
		mbuf->data_len < sizeof(*header) ||
		mbuf->data_len < sizeof(*header) + header->size + WIRE_CRC_SIZE) {
		reason = DROP_TRUNCATED;
	} else if (header->to_worker != hub->config.worker) {
		if (header->to_worker < workers_on(&hub->config, hub->config.node)) {
			if (hand_off(hub, mbuf, header->to_worker))
				return true;
			reason = DROP_HANDOFF_FULL;
		}
	} else if ((link = sender_of(hub, header)) == NULL || link->local != NULL) {
		reason = DROP_UNKNOWN_PEER;
	} else if (header->type != WIRE_HELLO) {
		if (header->version == WIRE_VERSION)
			return link_receive(link, mbuf);
		reason = DROP_WRONG_VERSION;
	} else if (hello_intact(header)) {
		handshake_receive(link, header);
		rte_pktmbuf_free(mbuf);
		return false;
	} else {
		reason = DROP_BAD_CHECK;
	}
	hub_count_drop(hub, reason);
	rte_pktmbuf_free(mbuf);
	return false;
}

// A frame may wait for a long time on this worker's credit, so it moves to this worker's pool.
static bool adopt_datagram(struct hub *hub, struct rte_mbuf *foreign) {
	struct rte_mbuf *own = rte_pktmbuf_alloc(hub->config.pool);
	if (own != NULL) {
		uint32_t size = min_u64(foreign->data_len, hub->config.datagram_max);
		memcpy(datagram_header(own), rte_pktmbuf_mtod(foreign, void *), size);
		datagram_finish(own, size);
	} else {
		hub_count_drop(hub, DROP_NO_MBUF);
	}
	rte_pktmbuf_free(foreign);
	return own != NULL && sort_datagram(hub, own);
}

uint32_t hub_receive(struct hub *hub, uint64_t now) {
	struct port_queue *port = hub->config.port;
	struct rte_mbuf *burst[PORT_BURST];
	uint32_t useful = 0;
	hub->now = now;

	uint32_t count = port != NULL ? port->ops->receive(port, burst, now) : 0;
	for (uint32_t i = 0; i < count; i++)
		useful += sort_datagram(hub, burst[i]);
	if (count == PORT_BURST)
		hub->deadline = now;

	count = rte_ring_dequeue_burst(hub->handoff, (void **)burst, PORT_BURST, NULL);
	for (uint32_t i = 0; i < count; i++)
		useful += adopt_datagram(hub, burst[i]);

	if (count == PORT_BURST)
		hub->deadline = now;

	LIST_EACH (node, &hub->local_links) {
		struct link *link = OWNER(node, struct link, local_node);
		count = rte_ring_sc_dequeue_burst(link->inbox, (void **)burst, PORT_BURST, NULL);
		for (uint32_t i = 0; i < count; i++)
			useful += link_receive_local(link, burst[i]);
		if (count == PORT_BURST)
			hub->deadline = now;
	}
	return useful;
}

static bool is_for_sibling(const struct hub *hub, const struct rte_mbuf *mbuf) {
	const struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	return mbuf->data_len >= sizeof(*header) && header->to_worker != hub->config.worker;
}

void hub_stand_in(
	struct hub *hub, const struct wire_blocked *blocked, const struct wire_close *farewell,
	uint64_t now) {
	struct port_queue *port = hub->config.port;
	if (port == NULL)
		return;
	struct rte_mbuf *burst[PORT_BURST];
	for (uint32_t count = 1, total = 0; count > 0 && total < port->capacity; total += count) {
		count = port->ops->receive(port, burst, now);
		for (uint32_t i = 0; i < count; i++)
			if (is_for_sibling(hub, burst[i]))
				sort_datagram(hub, burst[i]);
			else
				rte_pktmbuf_free(burst[i]);
	}
	for (uint32_t i = 0; i < hub->link_count; i++) {
		if (hub->links[i]->local == NULL && link_phase(hub->links[i]) != LINK_CONNECTING) {
			link_send_blocked(hub->links[i], blocked, farewell, now);
			port->ops->flush(port, now);
		}
	}
}
