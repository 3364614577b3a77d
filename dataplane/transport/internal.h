// What the transport's own files call in each other.
#pragma once

#include "dataplane/base/invariant.h"
#include "dataplane/base/units.h"
#include "dataplane/transport/transport.h"

// A link's ack_delay, which is a fraction of the round trip within these bounds.
#define ACK_DELAY (25 * MICROSECOND)
#define ACK_DELAY_MAX (250 * MICROSECOND)

static inline uint64_t ack_delay_for(uint64_t round_trip) {
	return clamp_u64(round_trip / 16, ACK_DELAY, ACK_DELAY_MAX);
}

// The key of a link between numbered nodes in transport.by_peer.
static inline uint64_t peer_by_number(uint16_t node, uint8_t queue) {
	return UINT64_C(1) << 48 | (uint64_t)node << 8 | queue;
}

static inline struct link *link_by_peer(const struct transport *transport, uint64_t peer) {
	struct id_entry *entry = id_table_find(&transport->by_peer, peer);
	return entry != NULL ? OWNER(entry, struct link, by_peer) : NULL;
}

static inline void transport_count_drop(struct transport *transport, enum drop_reason reason) {
	counter_add(&transport->drops[reason], 1);
}

static inline void link_count_drop(struct link *link, enum drop_reason reason) {
	counter_add(&link->report.drops[reason], 1);
	transport_count_drop(link->transport, reason);
}

static inline void link_report_changed(const struct link *link) {
	link->transport->config.callbacks->link_changed(link->transport);
}

static inline void
retransmittable_init(struct retransmittable *item, enum retransmittable_kind kind) {
	*item = (struct retransmittable){.kind = kind, .count = 1};
	list_init(&item->node);
}

// A datagram that has arrived, and the mbuf in which it lies.
struct datagram {
	struct wire_header *header;
	uint32_t size;
	struct rte_mbuf *mbuf; // whoever keeps or frees it sets this to NULL
	bool in_batch; // the mbuf holds other datagrams too, and cannot be kept for this one
};

// ---- Streams: what a link passes on to them ----

// The frame, or a copy of it, has reached the peer. The link no longer refers to it.
void send_stream_frame_delivered(struct frame *frame);
// Takes the frame, or returns false with the reason to drop it.
bool receive_stream_take_frame(struct link *link, struct frame *frame, enum drop_reason *reason);
// The same for a part of a run, which it copies if it must.
bool receive_stream_take_part(
	struct link *link, const struct datagram *part, enum drop_reason *reason);

enum frame_result {
	FRAME_TAKEN,
	FRAME_MALFORMED,
	FRAME_LATER, // its packet is not acknowledged, so that the peer sends it again
};

// These ignore a control frame whose `packet` number is lower than that of the last of its kind.
enum frame_result
send_stream_take_credit(struct link *link, const struct wire_credit *credit, uint64_t packet);
void send_streams_take_link_credit(
	struct link *link, const struct wire_link_credit *credit, uint64_t packet);
// `name` is NULL unless the status came in an open frame.
enum frame_result receive_stream_take_status(
	struct link *link, const struct wire_status *status, const struct weir_bytes *name,
	uint64_t packet);
// Gives the current content of a credit frame that is about to be sent.
void flow_control_write_credit(struct receive_stream *stream, struct wire_credit *credit);
// The peer has the latest content of the stream's control frame.
void send_stream_status_delivered(struct send_stream *stream);
void receive_stream_credit_delivered(struct receive_stream *stream);
// The link is about to be freed, and has already freed its frames.
void send_streams_lose_link(struct link *link);
void receive_streams_lose_link(struct link *link);

// ---- The sending end's own files ----

void send_stream_queue_status(struct send_stream *stream);
// Moves frames from the backlog to the link, for as long as there is credit.
void send_stream_spend_credit(struct send_stream *stream);
// The stream no longer holds this many of its frames.
void send_stream_forget_frames(struct send_stream *stream, uint32_t count);
// For a credit that says that the receiver has closed the stream.
enum frame_result send_stream_take_close(
	struct send_stream *stream, const struct wire_credit *credit, uint64_t packet);
// Tells the application if the stream has now been delivered, or its link has let go of it.
void send_stream_check_end(struct send_stream *stream);

// Whether the backlog has frames from before the latest event.
static inline bool send_stream_is_before_event(const struct send_stream *stream) {
	return !list_empty(&stream->backlog) &&
		frame_at(stream->backlog.next)->data->event != stream->event;
}

// ---- flow_control.c ----

// Fits the stream's buffers to its sender's backlog and its debloater's limits, and grants them.
void flow_control_grant(struct receive_stream *stream);
// No more frames will be accepted on the stream, so it keeps only the buffers that are filled.
void flow_control_withdraw(struct receive_stream *stream);
// Serves the starved streams of a pool that has a reserve. Returns when to call again.
uint64_t flow_control_poll(struct credit_pool *pool);

// Asks the sender to give back the credit that it has not used.
void flow_control_recall(struct receive_stream *stream);

// ---- path_buffers.c ----

// How many frames the stream may hold beyond those of its pool.
uint32_t send_stream_borrowable(const struct send_stream *stream);
// Call this when the pool's `shared` has changed, and is or was above its limit.
void send_pool_count_borrowed(struct send_pool *pool);
// Between these two, the stream's `path.wanted` follows its rate.
void path_credit_start(struct receive_stream *stream);
void path_credit_stop(struct receive_stream *stream);
// Moves `path.lent` toward `path.wanted`. It can fall by `spare`, the buffers not yet granted.
void path_credit_fit(struct receive_stream *stream, uint32_t spare);
// Returns when to call again.
uint64_t path_credit_poll(struct transport *transport);

// ---- link_credit.c: what a peer may do without asking ----

// Grants the link more streams and starters, if it is running out of them.
void link_credit_top_up(struct link *link);
// Whether the peer has opened the stream with this number, now or in the past.
bool link_has_opened(const struct link *link, uint64_t stream);
void link_count_opened(struct link *link, uint64_t stream);
// Takes back what the link has been granted and has not used.
void link_credit_withdraw(struct link *link);
// Tops up the links that were short. Returns when to call again.
uint64_t link_credit_poll(struct transport *transport);

// ---- link.c ----

// Keeps the frame until send_stream_frame_delivered. Urgent frames go before all others.
void link_send_frame(struct link *link, struct frame *frame, bool urgent);
// Sends a control frame's current content, in place of any older try.
void link_queue_control(struct link *link, struct retransmittable *item, bool urgent);
// The control frame will not be sent again.
void link_forget_control(struct link *link, struct retransmittable *item);
int link_init(struct link *link, struct transport *transport, struct weir_error *error);
void link_free(struct link *link);
// Runs timers and sends. Returns when to call again.
uint64_t link_poll(struct link *link);
void link_set_phase(struct link *link, enum link_phase phase);
void link_fail(struct link *link, enum link_error error, uint32_t detail);

static inline enum link_phase link_phase(const struct link *link) {
	return atomic_load_explicit(&link->report.phase, memory_order_relaxed);
}

// The frame to send next, or NULL.
static inline struct frame *link_next_frame(const struct link *link) {
	const struct list *queue = list_empty(&link->urgent) ? &link->ready : &link->urgent;
	return list_empty(queue) ? NULL : frame_at(queue->next);
}

static inline void link_schedule(struct link *link) {
	if (!list_holds(&link->busy_node))
		list_append(&link->transport->busy, &link->busy_node);
}

static inline void link_control_due_by(struct link *link, uint64_t due) {
	if (due < link->control_due) {
		link->control_due = due;
		link_schedule(link);
	}
}

// ---- send.c ----

static inline void header_init(
	struct wire_header *header, const struct transport *transport, enum wire_type type,
	uint8_t to_queue) {
	*header = (struct wire_header){
		.magic = WIRE_MAGIC,
		.version = WIRE_VERSION,
		.type = type,
		.to_queue = to_queue,
		.from_queue = transport->config.queue,
		.from_node = transport->config.node,
	};
}

// An mbuf with a header of this type and no body. NULL, and counted, if the pool is empty.
struct rte_mbuf *link_new_datagram(struct link *link, enum wire_type type);
// For transport_keep_alive, which must not touch the link's queues.
void link_send_stalled(
	struct link *link, uint64_t notice, const struct wire_close *close_frame, uint64_t now);
// Each returns when to try again.
uint64_t link_send_control(struct link *link);
uint64_t link_send_frames(struct link *link);

// ---- receive.c ----

// Takes the datagram's mbuf or, if that is a batch, a copy of the datagram. NULL, and counted, if
// there is no mbuf for a copy.
struct rte_mbuf *datagram_keep(struct transport *transport, struct datagram *datagram);
// Each returns whether the datagram concerned a stream.
bool link_receive(struct link *link, struct datagram *datagram);
bool link_receive_local(struct link *link, struct datagram *datagram);

// ---- control_frames.c ----

// Control packets are not under congestion control. This limit keeps a burst of them, as when
// thousands of streams end at once, within the peer's receive queue and its ack window.
#define CONTROL_IN_FLIGHT_MAX 1024

// What a datagram turned out to hold.
struct arrival {
	enum { ACK_NEVER, ACK_SOME_TIME, ACK_SOON, ACK_NOW } ack;
	bool for_streams;
	bool later; // as FRAME_LATER
	uint16_t credits;
};

// Each writes a control packet's body, and returns its size.
uint32_t control_frames_write(struct link *link, uint8_t *body);
uint32_t control_frames_write_stalled(
	const struct link *link, uint64_t notice, const struct wire_close *close_frame,
	uint8_t *body);
// Writes only frames of the control queue, which go out under this number.
uint32_t control_frames_write_queue(struct link *link, uint8_t *body, uint64_t packet);
// The peer has the latest content of this control frame.
void control_frame_delivered(struct link *link, struct retransmittable *item);
// False at a malformed control frame.
bool control_frames_read(
	struct link *link, const struct wire_header *header, struct arrival *arrival);

// ---- loss_recovery.c ----

void recovery_init(struct loss_recovery *recovery);
void recovery_add(struct link *link, struct retransmittable *item, uint64_t packet);
void recovery_remove(struct loss_recovery *recovery, struct retransmittable *item);
void recovery_take_ack(struct link *link, const struct wire_ack *ack);
void recovery_take_late_ack(struct link *link, const struct wire_packet_map *map);
// For a path that loses nothing, whose ack is one number.
void recovery_take_all_up_to(struct link *link, uint64_t packet);
uint64_t recovery_poll(struct link *link);

// ---- congestion_control.c ----

void cwnd_init(struct link *link);
// Goes back to slow start.
void cwnd_restart(struct link *link);
// How many more frames the window allows.
uint32_t cwnd_room(struct link *link);
// For an ack that no later one has overtaken.
void cwnd_take_ack(struct link *link, const struct wire_ack *ack, struct ack_news news);
// For wire_ack.round_trip.
uint32_t cwnd_round_trip_to_cover(const struct link *link);

// For frames that any other ack reports.
static inline void cwnd_frames_delivered(struct link *link, uint32_t count) {
	link->window.round.frames.expected += count;
	link->window.round.frames.arrived += count;
}

static inline void cwnd_frames_lost(struct link *link, uint32_t count) {
	link->window.round.frames.expected += count;
}

// ---- pacing.c ----

// How many frames the link may send now.
uint32_t pacer_room(struct link *link);
// Call this after recovery_add, and before the datagrams go to the port.
void pacer_count_burst(
	struct link *link, struct rte_mbuf *const *burst, uint32_t mbufs, uint32_t frames);
// Call this after each try to send. Returns when the next frame may go, or NEVER if there is none
// or it waits for an ack.
uint64_t pacer_next(struct link *link);
void pacer_pause(struct link *link, uint64_t duration);

// ---- path_mtu.c: the largest datagram that the path carries ----

// The largest datagram that this end sends to other nodes, or takes from them.
uint32_t port_datagram_max(const struct transport *transport);
void probe_init(struct link *link);
// The link has a session, with a peer whose port takes datagrams of this size.
void probe_set_limit(struct link *link, uint32_t peer_max);
// Tests the size that the link uses, and searches for another if that is dropped.
void probe_start(struct link *link);
void probe_delivered(struct link *link);
void probe_lost(struct link *link);
uint64_t probe_poll(struct link *link);

// ---- fragments.c ----

// As port_ops.send, but cuts up the frames that are larger than the link's datagram_max.
void fragments_send(struct link *link, struct rte_mbuf **burst, uint32_t count);
// Reads a WIRE_FRAGMENT. Returns the whole packet if that was its last missing part, or else NULL.
struct rte_mbuf *fragments_receive(struct transport *transport, const struct wire_header *header);
void fragments_free(struct transport *transport);

// Hands protected datagrams to the port, as the link's route has it now.
static inline void
link_output_on_route(struct link *link, struct rte_mbuf **burst, uint32_t count) {
	struct port_queue *port = link->transport->config.port;
	if (likely(!link->has_shrunk))
		port->ops->send(port, &link->route, burst, count, link->transport->now);
	else
		fragments_send(link, burst, count);
}

// ---- source_ports.c ----

// Fills in the hello's `source_udp`.
void source_ports_ask(
	const struct transport *transport, const struct port_route *peer, struct wire_hello *hello);
// Call this when the link gets its session.
void source_ports_choose(struct link *link, const struct wire_hello *hello);
void source_ports_send(struct link *link, struct rte_mbuf **burst, uint32_t count);

// Hands protected datagrams to the port: one control packet, or only data packets.
static inline void link_output(struct link *link, struct rte_mbuf **burst, uint32_t count) {
	if (likely(link->source_ports.count <= 1))
		link_output_on_route(link, burst, count);
	else
		source_ports_send(link, burst, count);
}

// ---- handshake.c ----

void handshake_init(struct link *link);
// For an intact hello, of any version.
void handshake_receive(
	struct transport *transport, const struct wire_header *header, struct port_route source);
uint64_t handshake_poll(struct link *link);
