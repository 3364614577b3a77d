// Makes a worker's links, and polls those that have something to do.
#include "dataplane/base/error.h"
#include "dataplane/link/internal.h"

#include <rte_ring.h>
#include <stdlib.h>

#define INBOX_SLOTS 1024

static struct rte_ring *new_ring(uint32_t slots, unsigned producers) {
	struct rte_ring *ring = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_ring_get_memsize(slots));
	if (ring != NULL)
		rte_ring_init(ring, "", slots, producers | RING_F_SC_DEQ);
	return ring;
}

static void free_ring(struct rte_ring *ring) {
	void *mbuf = NULL;
	while (ring != NULL && rte_ring_dequeue(ring, &mbuf) == 0)
		rte_pktmbuf_free(mbuf);
	free(ring);
}

int hub_init(struct hub *hub, const struct hub_config *config, struct weir_error *error) {
	uint32_t peers = config->first_worker[config->node_count];
	hub->config = *config;
	list_init(&hub->busy);
	list_init(&hub->local_links);
	intake_init(&hub->intake, config->port != NULL ? config->port->capacity : 0);
	hub->by_peer = calloc(peers, sizeof(struct link *));
	hub->links = calloc(peers, sizeof(struct link *));
	// In DPDK's default mode a producer spins until the one before it has finished, which
	// stalls all of them when workers share a CPU. In this mode, with no limit on the head,
	// none waits.
	hub->handoff = new_ring(HUB_HANDOFF_MAX, RING_F_MP_RTS_ENQ);
	if (hub->by_peer == NULL || hub->links == NULL || hub->handoff == NULL)
		return error_no_memory(error);
	rte_ring_set_prod_htd_max(hub->handoff, HUB_HANDOFF_MAX);
	if (config->key != NULL && (hub->keyring = keyring_new(config->key, error)) == NULL)
		return -1;
	return 0;
}

void hub_free(struct hub *hub) {
	for (uint32_t i = 0; i < hub->link_count; i++) {
		link_free(hub->links[i]);
		free_ring(hub->links[i]->inbox);
		free(hub->links[i]);
	}
	free_ring(hub->handoff);
	keyring_free(hub->keyring);
	free(hub->links);
	free(hub->by_peer);
}

// Gives a local link its inbox, and joins it to the peer's link in the other direction.
static int join_local(struct hub *hub, struct link *link, struct weir_error *error) {
	if ((link->inbox = new_ring(INBOX_SLOTS, RING_F_SP_ENQ)) == NULL)
		return error_no_memory(error);
	list_append(&hub->local_links, &link->local_node);
	const struct hub_config *own = &hub->config;
	struct link *back = link->local->by_peer[own->first_worker[own->node] + own->worker];
	if (back != NULL) {
		link->outbox = back->inbox;
		back->outbox = link->inbox;
	}
	return 0;
}

struct link *hub_link(
	struct hub *hub, const struct port_route *route, uint8_t worker, struct weir_error *error) {
	struct link **known = &hub->by_peer[hub->config.first_worker[route->node] + worker];
	if (*known != NULL)
		return *known;
	struct link *link = calloc(1, sizeof(*link));
	if (link == NULL) {
		error_no_memory(error);
		return NULL;
	}
	link->route = *route;
	link->peer_worker = worker;
	link->local = route->node == hub->config.node ? hub->config.siblings[worker] : NULL;
	*known = hub->links[hub->link_count++] = link;
	if (link_init(link, hub, error) < 0 ||
	    (link->local != NULL && join_local(hub, link, error) < 0))
		return NULL;
	return link;
}

void hub_close(struct hub *hub, const struct wire_close *farewell) {
	hub->farewell = farewell;
	for (uint32_t i = 0; i < hub->link_count; i++) {
		struct link *link = hub->links[i];
		if (link->local == NULL && link_phase(link) != LINK_CONNECTING)
			link_send_note(link, &link->close, true);
	}
}

static void stir_due_links(struct hub *hub) {
	hub->deadline = NEVER;
	for (uint32_t i = 0; i < hub->link_count; i++) {
		struct link *link = hub->links[i];
		if (link->deadline <= hub->now)
			link_stir(link);
		else
			hub->deadline = min_u64(hub->deadline, link->deadline);
	}
}

uint64_t hub_transmit(struct hub *hub, uint64_t now) {
	struct port_queue *port = hub->config.port;
	hub->now = now;
	bool more_to_read = hub->deadline <= now;
	if (more_to_read)
		stir_due_links(hub);

	struct list turn;
	list_move(&turn, &hub->busy);
	for (struct list *node = NULL; (node = list_pop(&turn)) != NULL;) {
		struct link *link = OWNER(node, struct link, busy_node);
		uint64_t sent_before = link->next_packet;
		link->deadline = link_poll(link);
		list_remove(node);
		if (link->deadline > now && link->notes_due > now)
			hub->deadline = min_u64(hub->deadline, link->deadline);
		else if (link->next_packet != sent_before) // those that found the port full go
		                                           // first
			list_append(&hub->busy, node);
		else
			list_insert_after(&hub->busy, node);
	}
	uint64_t due = port != NULL ? port->ops->flush(port, now) : NEVER;
	return more_to_read || !list_empty(&hub->busy) ? now : min_u64(due, hub->deadline);
}
