// Makes a queue's links, and polls those that have something to do.
#include "dataplane/base/error.h"
#include "dataplane/transport/internal.h"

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

int transport_init(
	struct transport *transport, const struct transport_config *config,
	struct weir_error *error) {
	uint32_t peers = config->first_queue[config->node_count];
	transport->config = *config;
	list_init(&transport->busy);
	list_init(&transport->local_links);
	budget_init(&transport->budget, config->port != NULL ? config->port->capacity : 0);
	transport->by_peer = calloc(peers, sizeof(struct link *));
	transport->links = calloc(peers, sizeof(struct link *));
	transport->receive_streams =
		calloc(config->receive_streams + 1, sizeof(struct receive_stream *));
	transport->send_streams = calloc(config->send_streams + 1, sizeof(struct send_stream *));
	// In DPDK's default mode a producer spins until the one before it has finished, which
	// stalls all of them when threads share a CPU. In this mode, with no limit on the head,
	// none waits.
	transport->handoff = new_ring(TRANSPORT_HANDOFF_MAX, RING_F_MP_RTS_ENQ);
	if (transport->by_peer == NULL || transport->links == NULL || transport->handoff == NULL ||
	    transport->receive_streams == NULL || transport->send_streams == NULL)
		return error_no_memory(error);
	rte_ring_set_prod_htd_max(transport->handoff, TRANSPORT_HANDOFF_MAX);
	if (config->key != NULL && (transport->keyring = keyring_new(config->key, error)) == NULL)
		return -1;
	return 0;
}

void transport_free(struct transport *transport) {
	for (uint32_t i = 0; i < transport->link_count; i++) {
		link_free(transport->links[i]);
		free_ring(transport->links[i]->inbox);
		free(transport->links[i]);
	}
	free_ring(transport->handoff);
	keyring_free(transport->keyring);
	free(transport->receive_streams);
	free(transport->send_streams);
	free(transport->links);
	free(transport->by_peer);
}

// Gives a local link its inbox, and joins it to the peer's link in the other direction.
static int join_local(struct transport *transport, struct link *link, struct weir_error *error) {
	if ((link->inbox = new_ring(INBOX_SLOTS, RING_F_SP_ENQ)) == NULL)
		return error_no_memory(error);
	list_append(&transport->local_links, &link->local_node);
	const struct transport_config *own = &transport->config;
	struct link *back = link->local->by_peer[own->first_queue[own->node] + own->queue];
	if (back != NULL) {
		link->outbox = back->inbox;
		back->outbox = link->inbox;
	}
	return 0;
}

struct link *transport_link(
	struct transport *transport, const struct port_route *route, uint8_t queue,
	struct weir_error *error) {
	struct link **known =
		&transport->by_peer[transport->config.first_queue[route->node] + queue];
	if (*known != NULL)
		return *known;
	struct link *link = calloc(1, sizeof(*link));
	if (link == NULL) {
		error_no_memory(error);
		return NULL;
	}
	link->route = *route;
	link->peer_queue = queue;
	link->local =
		route->node == transport->config.node ? transport->config.siblings[queue] : NULL;
	*known = transport->links[transport->link_count++] = link;
	if (link_init(link, transport, error) < 0 ||
	    (link->local != NULL && join_local(transport, link, error) < 0))
		return NULL;
	return link;
}

void transport_close(struct transport *transport, const struct wire_close *close_frame) {
	transport->close_frame = close_frame;
	for (uint32_t i = 0; i < transport->link_count; i++) {
		struct link *link = transport->links[i];
		if (link->local == NULL && link_phase(link) != LINK_CONNECTING)
			link_queue_control(link, &link->close, true);
	}
}

void transport_resume(struct transport *transport, uint64_t now) {
	for (uint32_t i = 0; i < transport->link_count; i++)
		transport->links[i]->last_heard_at = now;
}

static void schedule_due_links(struct transport *transport) {
	transport->deadline = NEVER;
	for (uint32_t i = 0; i < transport->link_count; i++) {
		struct link *link = transport->links[i];
		if (link->deadline <= transport->now)
			link_schedule(link);
		else
			transport->deadline = min_u64(transport->deadline, link->deadline);
	}
}

uint64_t transport_transmit(struct transport *transport, uint64_t now) {
	struct port_queue *port = transport->config.port;
	transport->now = now;
	bool more_to_read = transport->deadline <= now;
	if (more_to_read)
		schedule_due_links(transport);

	struct list turn;
	list_move(&turn, &transport->busy);
	for (struct list *node = NULL; (node = list_pop(&turn)) != NULL;) {
		struct link *link = OWNER(node, struct link, busy_node);
		uint64_t sent_before = link->next_packet;
		link->deadline = link_poll(link);
		list_remove(node);
		// A link that is still busy but could send nothing goes first next time.
		if (link->deadline > now && link->control_due > now)
			transport->deadline = min_u64(transport->deadline, link->deadline);
		else if (link->next_packet != sent_before)
			list_append(&transport->busy, node);
		else
			list_insert_after(&transport->busy, node);
	}
	uint64_t due = port != NULL ? port->ops->flush(port, now) : NEVER;
	return more_to_read || !list_empty(&transport->busy) ? now
							     : min_u64(due, transport->deadline);
}
