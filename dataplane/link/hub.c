#include "dataplane/base/error.h"
#include "dataplane/link/internal.h"

#include <rte_ring.h>
#include <stdlib.h>
#include <string.h>

#define INBOX_MIN 1024

static struct rte_ring *new_ring(uint32_t slots) {
	struct rte_ring *ring = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_ring_get_memsize(slots));
	if (ring != NULL)
		rte_ring_init(ring, "", slots, RING_F_SC_DEQ);
	return ring;
}

static void free_ring(struct rte_ring *ring) {
	void *mbuf = NULL;
	while (ring != NULL && rte_ring_dequeue(ring, &mbuf) == 0)
		rte_pktmbuf_free(mbuf);
	free(ring);
}

static uint32_t workers_on(const struct hub_config *config, uint32_t node) {
	return config->first_worker[node + 1] - config->first_worker[node];
}

int hub_init(struct hub *hub, const struct hub_config *config, struct weir_error *error) {
	uint32_t peers = config->first_worker[config->node_count];
	hub->config = *config;
	list_init(&hub->busy);
	intake_init(&hub->intake, config->port != NULL ? config->port->capacity : 0);
	hub->by_peer = calloc(peers, sizeof(struct link *));
	hub->links = calloc(peers, sizeof(struct link *));
	// Writers stop at half full, so the other half must take a burst from each of them.
	hub->inbox = new_ring(
		rte_align32pow2(INBOX_MIN + 2 * PORT_BURST * workers_on(config, config->node)));
	hub->handoff = new_ring(HUB_HANDOFF_MAX);
	if (hub->by_peer == NULL || hub->links == NULL || hub->inbox == NULL ||
	    hub->handoff == NULL)
		return error_no_memory(error);
	if (config->key != NULL && (hub->keyring = keyring_new(config->key, error)) == NULL)
		return -1;
	return 0;
}

void hub_free(struct hub *hub) {
	for (uint32_t i = 0; i < hub->link_count; i++) {
		link_free(hub->links[i]);
		free(hub->links[i]);
	}
	free_ring(hub->inbox);
	free_ring(hub->handoff);
	keyring_free(hub->keyring);
	free(hub->links);
	free(hub->by_peer);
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
	return link_init(link, hub, error) < 0 ? NULL : link;
}

void hub_close(struct hub *hub, const struct wire_close *farewell) {
	hub->farewell = farewell;
	for (uint32_t i = 0; i < hub->link_count; i++) {
		struct link *link = hub->links[i];
		if (link->local == NULL && link_phase(link) != LINK_CONNECTING)
			link_send_note(link, &link->close, true);
	}
}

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

	count = rte_ring_dequeue_burst(hub->inbox, (void **)burst, PORT_BURST, NULL);
	for (uint32_t i = 0; i < count; i++)
		useful += link_receive_local(sender_of(hub, datagram_header(burst[i])), burst[i]);
	if (!rte_ring_empty(hub->inbox) || !rte_ring_empty(hub->handoff))
		hub->deadline = now;
	return useful;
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
