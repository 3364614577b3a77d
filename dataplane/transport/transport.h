// One worker's links, and what they share: the port, the pool, the congestion budget and the rings
// by which the node's other workers reach it.
#pragma once

#include "dataplane/base/doorbell.h"
#include "dataplane/base/env.h"
#include "dataplane/transport/congestion_control.h"
#include "dataplane/transport/link.h"

#define TRANSPORT_HANDOFF_MAX 1024
// The mbufs that a transport holds beyond its channels' frames: bursts, notes, copies and
// hand-offs.
#define TRANSPORT_RESERVE (4 * PORT_BURST)

struct transport_config {
	uint16_t node;
	uint8_t worker;
	uint32_t node_count;
	const uint32_t *first_worker; // by node, with the job's worker count at the end
	uint32_t incarnation;
	uint64_t job[JOB_PARTS];
	uint32_t datagram_max;
	uint64_t failure_timeout;
	uint32_t extra_probes; // before a link is up, to measure its round trip
	const uint8_t *key;    // CLUSTER_KEY_SIZE bytes, or NULL
	struct rte_mempool *pool;
	struct port_queue *port; // NULL in a job of one node
	struct env *env;
	struct doorbell *doorbell;   // the worker's
	struct doorbell *control;    // rung when a link's report changes
	struct transport **siblings; // the node's transports, by worker
};

struct transport {
	struct transport_config config;
	uint64_t now;
	struct keyring *keyring;
	struct link **by_peer; // by the peer's index among all the job's workers
	struct link **links;
	uint32_t link_count;
	struct list busy;  // links that have something to do now
	uint64_t deadline; // no link needs attention before this
	struct congestion_control congestion;
	struct list local_links;
	struct rte_ring *handoff; // datagrams that reached a sibling's queue
	const struct wire_close *close_frame;
	counter drops[DROP_REASON_COUNT];
	counter handed_off;
};

// A zeroed transport may be freed.
int transport_init(
	struct transport *transport, const struct transport_config *config,
	struct weir_error *error);
void transport_free(struct transport *transport);

// The link to a worker, made on first use. `route` is ignored for this node's own workers.
struct link *transport_link(
	struct transport *transport, const struct port_route *route, uint8_t worker,
	struct weir_error *error);

// Reads what has arrived. Returns how many data frames and notes for channels it found.
uint32_t transport_receive(struct transport *transport, uint64_t now);
// Runs the links' timers and sends. Returns when to call again.
uint64_t transport_transmit(struct transport *transport, uint64_t now);
// Tells every peer why this node is leaving. `close frame` must outlive the transport.
void transport_close(struct transport *transport, const struct wire_close *close_frame);

// From a thread that has borrowed the port (see worker/takeover.h): tells the peers that the worker
// is alive but blocked, and any `close frame`. Serves the siblings that share its queue, and drops
// the rest.
void transport_keep_alive(
	struct transport *transport, const struct wire_blocked *blocked,
	const struct wire_close *close_frame, uint64_t now);

// With those of its port.
static inline uint64_t transport_drops(const struct transport *transport, enum drop_reason reason) {
	const struct port_queue *port = transport->config.port;
	return counter_get(&transport->drops[reason]) +
		(port != NULL ? counter_get(&port->drops[reason]) : 0);
}

static inline void transport_count_drop(struct transport *transport, enum drop_reason reason) {
	counter_add(&transport->drops[reason], 1);
}

static inline void link_count_drop(struct link *link, enum drop_reason reason) {
	counter_add(&link->report.drops[reason], 1);
	transport_count_drop(link->transport, reason);
}
