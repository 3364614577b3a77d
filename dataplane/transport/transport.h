// The transport: reliable, ordered streams of frames between nodes, under credit.
//
// A node has one transport for each queue of its port, and one thread drives each. A transport
// reads no clock and makes no system call. It is given the time, reaches the network only through
// its port, and tells the application what has happened through transport_callbacks.
//
//   send_stream.h, receive_stream.h   streams, their events and their credits
//   link.h                            the path to one peer queue, which its streams share
//   loss_recovery.c, congestion_control.h, handshake.c, packet_protection.h   the parts of a link
//   wire.h                            the format
#pragma once

#include "dataplane/transport/receive_stream.h"
#include "dataplane/transport/send_stream.h"

#define TRANSPORT_HANDOFF_MAX 1024
// The mbufs that a transport holds beyond its streams' frames: bursts, control packets and resends.
#define TRANSPORT_RESERVE (4 * PORT_BURST)

// All but `wake` are called on the transport's own thread. None may free a stream or a pool.
struct transport_callbacks {
	// The frame is next in order, and has joined the stream's queue.
	void (*frame_received)(struct receive_stream *stream, const struct frame *frame);
	// The stream's `sender` has changed: there may be a new event, or the stream's end.
	void (*status_received)(struct receive_stream *stream);
	// The pool may have room again, or the last frame before its latest event has left.
	void (*send_progress)(struct send_pool *pool);
	// From send_pool_overtake: the event has moved ahead of this frame.
	void (*frame_overtaken)(struct send_stream *stream, const struct frame *frame);
	// The phase, the error, the hint or `close_delivered` in a link's report has changed.
	void (*link_changed)(struct transport *transport);
	// On a sibling's thread: packets wait for this transport, so call transport_receive soon.
	void (*wake)(struct transport *transport);
	// Fills the bytes with values that a peer cannot predict.
	void (*random)(struct transport *transport, void *bytes, size_t size);
};

struct transport_config {
	const struct transport_callbacks *callbacks;
	uint16_t node;
	uint8_t queue;
	uint32_t node_count;
	// Numbers the queues of all nodes: each node's first, and at the end the total.
	const uint32_t *first_queue;
	struct transport **siblings; // this node's transports, by queue
	uint32_t incarnation;        // only equal ones connect; see LINK_OUTDATED
	uint64_t identity[WIRE_IDENTITY_PARTS];
	uint32_t receive_streams; // how many will be opened
	uint32_t send_streams;
	uint8_t event_kinds; // a status with this kind or a higher one is malformed
	uint32_t datagram_max;
	uint64_t failure_timeout;
	uint32_t extra_probes; // before a link is up, to measure its round trip
	const uint8_t *key;    // CLUSTER_KEY_SIZE bytes, or NULL
	struct rte_mempool *pool;
	struct port_queue *port; // NULL if there are no other nodes
};

struct transport {
	struct transport_config config;
	// The application also sets this before it uses a stream, if much time may have passed.
	uint64_t now;
	struct keyring *keyring;
	struct link **by_peer; // by the peer's number among all queues
	struct link **links;
	uint32_t link_count;
	struct list local_links;
	struct list busy;  // links that have something to do now
	uint64_t deadline; // no link needs attention before this
	// Streams are numbered in the order in which they are opened, each direction by itself.
	struct receive_stream **receive_streams;
	struct send_stream **send_streams;
	uint32_t receive_stream_count;
	uint32_t send_stream_count;
	struct congestion_budget budget;
	struct rte_ring *handoff; // datagrams for this queue that the NIC put on a sibling's
	const struct wire_close *close_frame;
	counter drops[DROP_REASON_COUNT];
	counter handed_off;
};

// A zeroed transport may be freed. Free it before its streams.
int transport_init(
	struct transport *transport, const struct transport_config *config,
	struct weir_error *error);
void transport_free(struct transport *transport);

// The link to a queue, made on first use. Within a node only `route->node` counts, and the sibling
// must make its link in the other direction before either of them sends.
struct link *transport_link(
	struct transport *transport, const struct port_route *route, uint8_t queue,
	struct weir_error *error);

// Reads what has arrived. Returns how many of those packets concerned a stream.
uint32_t transport_receive(struct transport *transport, uint64_t now);
// Runs the links' timers and sends. Returns when to call again.
uint64_t transport_transmit(struct transport *transport, uint64_t now);
// Tells every peer why this node is leaving. `close_frame` must outlive the transport.
void transport_close(struct transport *transport, const struct wire_close *close_frame);

// For another thread, while the transport's own is held up outside transport_receive and
// transport_transmit. Tells the peers that this queue is alive, with the `notice` and any
// `close_frame`. Passes on the datagrams for siblings, and drops the rest.
void transport_keep_alive(
	struct transport *transport, uint64_t notice, const struct wire_close *close_frame,
	uint64_t now);
// Call this on the transport's own thread after transport_keep_alive was used. Packets from the
// peers were dropped meanwhile, so their silence must not count against them.
void transport_resume(struct transport *transport, uint64_t now);

// Whether transport_transmit has something to do now.
static inline bool transport_is_busy(const struct transport *transport) {
	return !list_empty(&transport->busy);
}

// The most that a frame holds, in a datagram of this size.
static inline uint32_t frame_payload_max(uint32_t datagram_max, bool keyed) {
	return datagram_max - WIRE_DATA_OVERHEAD - packet_check_size(keyed);
}

static inline uint32_t transport_payload_max(const struct transport *transport) {
	return frame_payload_max(transport->config.datagram_max, transport->config.key != NULL);
}

// The transport's drops for this reason, together with those of its port.
static inline uint64_t transport_drops(const struct transport *transport, enum drop_reason reason) {
	const struct port_queue *port = transport->config.port;
	return counter_get(&transport->drops[reason]) +
		(port != NULL ? counter_get(&port->drops[reason]) : 0);
}
