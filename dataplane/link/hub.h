// One worker's links, and what they share: the port, the pool, the intake budget and the rings by
// which the node's other workers reach it.
#pragma once

#include "dataplane/base/bell.h"
#include "dataplane/base/world.h"
#include "dataplane/link/intake.h"
#include "dataplane/link/link.h"

#define HUB_HANDOFF_MAX 1024
// The mbufs that a hub holds beyond its channels' frames: bursts, notes, copies and hand-offs.
#define HUB_RESERVE (4 * PORT_BURST)

struct hub_config {
	uint16_t node;
	uint8_t worker;
	uint32_t node_count;
	const uint32_t *first_worker; // by node, with the job's worker count at the end
	uint32_t generation;
	uint64_t job[JOB_PARTS];
	uint32_t datagram_max;
	uint64_t failure_timeout;
	uint32_t extra_probes; // before a link is up, to measure its round trip
	const uint8_t *key;    // CLUSTER_KEY_SIZE bytes, or NULL
	struct rte_mempool *pool;
	struct port_queue *port; // NULL in a job of one node
	struct world *world;
	struct bell *bell;     // the worker's
	struct bell *control;  // rung when a link's report changes
	struct hub **siblings; // the node's hubs, by worker
};

struct hub {
	struct hub_config config;
	uint64_t now;
	struct keyring *keyring;
	struct link **by_peer; // by the peer's index among all the job's workers
	struct link **links;
	uint32_t link_count;
	struct list busy;  // links that have something to do now
	uint64_t deadline; // no link needs attention before this
	struct intake intake;
	struct list local_links;
	struct rte_ring *handoff; // datagrams that reached a sibling's queue
	const struct wire_close *farewell;
	counter drops[DROP_REASON_COUNT];
	counter handed_off;
};

// A zeroed hub may be freed.
int hub_init(struct hub *hub, const struct hub_config *config, struct weir_error *error);
void hub_free(struct hub *hub);

// The link to a worker, made on first use. `route` is ignored for this node's own workers.
struct link *
hub_link(struct hub *hub, const struct port_route *route, uint8_t worker, struct weir_error *error);

// Reads what has arrived. Returns how many data frames and notes for channels it found.
uint32_t hub_receive(struct hub *hub, uint64_t now);
// Runs the links' timers and sends. Returns when to call again.
uint64_t hub_transmit(struct hub *hub, uint64_t now);
// Tells every peer why this node is leaving. `farewell` must outlive the hub.
void hub_close(struct hub *hub, const struct wire_close *farewell);

// From a thread that has borrowed the port (see worker/loan.h): tells the peers that the worker is
// alive but blocked, and any `farewell`. Serves the siblings that share its queue, and drops the
// rest.
void hub_stand_in(
	struct hub *hub, const struct wire_blocked *blocked, const struct wire_close *farewell,
	uint64_t now);

// With those of its port.
static inline uint64_t hub_drops(const struct hub *hub, enum drop_reason reason) {
	const struct port_queue *port = hub->config.port;
	return counter_get(&hub->drops[reason]) +
		(port != NULL ? counter_get(&port->drops[reason]) : 0);
}

static inline void hub_count_drop(struct hub *hub, enum drop_reason reason) {
	counter_add(&hub->drops[reason], 1);
}

static inline void link_count_drop(struct link *link, enum drop_reason reason) {
	counter_add(&link->report.drops[reason], 1);
	hub_count_drop(link->hub, reason);
}
