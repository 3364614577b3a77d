// What the transport's own files call in each other.
#pragma once

#include "dataplane/base/invariant.h"
#include "dataplane/base/units.h"
#include "dataplane/transport/transport.h"

// How long an ack, or a control frame that is not urgent, waits for others to share its packet.
#define ACK_DELAY (25 * MICROSECOND)

static inline uint32_t queues_on(const struct transport_config *config, uint32_t node) {
	return config->first_queue[node + 1] - config->first_queue[node];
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
	*item = (struct retransmittable){.kind = kind};
	list_init(&item->node);
}

// ---- Streams: what a link passes on to them ----

// The frame, or a copy of it, has reached the peer. The link no longer refers to it.
void send_stream_frame_delivered(struct frame *frame);
// Takes the frame, or returns false with the reason to drop it.
bool receive_stream_take_frame(struct link *link, struct frame *frame, enum drop_reason *reason);
// Both return false if the control frame is malformed. They ignore one whose `packet` number is
// lower than that of the last one.
bool send_stream_take_credit(struct link *link, const struct wire_credit *credit, uint64_t packet);
bool receive_stream_take_status(
	struct link *link, const struct wire_status *status, uint64_t packet);
// Both give the current content of a control frame that is about to be sent.
void flow_control_write_credit(struct retransmittable *item, struct wire_credit *credit);
void send_stream_write_status(struct retransmittable *item, struct wire_status *status);
// Fits the stream's buffers to its sender's backlog and its debloater's limits, and grants them.
void flow_control_grant(struct receive_stream *stream);

// ---- link.c ----

// Keeps the frame until send_stream_frame_delivered. Urgent frames go before all others.
void link_send_frame(struct link *link, struct frame *frame, bool urgent);
// Sends a control frame's current content, in place of any older try.
void link_queue_control(struct link *link, struct retransmittable *item, bool urgent);
int link_init(struct link *link, struct transport *transport, struct weir_error *error);
void link_free(struct link *link);
// Runs timers and sends. Returns when to call again.
uint64_t link_poll(struct link *link);
void link_set_phase(struct link *link, enum link_phase phase);
void link_fail(struct link *link, enum link_error error, uint32_t detail);

static inline enum link_phase link_phase(const struct link *link) {
	return atomic_load_explicit(&link->report.phase, memory_order_relaxed);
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

// An mbuf with a header of this type and no body. NULL, and counted, if the pool is empty.
struct rte_mbuf *link_new_datagram(struct link *link, enum wire_type type);
// For transport_keep_alive, which must not touch the link's queues.
void link_send_stalled(
	struct link *link, uint64_t notice, const struct wire_close *close_frame, uint64_t now);
// Each returns when to try again.
uint64_t link_send_control(struct link *link);
uint64_t link_send_frames(struct link *link);

// ---- receive.c: each takes the mbuf and returns whether it concerned a stream ----

bool link_receive(struct link *link, struct rte_mbuf *mbuf);
bool link_receive_local(struct link *link, struct rte_mbuf *mbuf);

// ---- control_frames.c ----

// What a datagram turned out to hold.
struct arrival {
	enum { ACK_NEVER, ACK_SOME_TIME, ACK_SOON, ACK_NOW } ack;
	bool for_streams;
};

// Each writes a control packet's body, and returns its size.
uint32_t control_frames_write(struct link *link, uint8_t *body);
uint32_t control_frames_write_stalled(
	const struct link *link, uint64_t notice, const struct wire_close *close_frame,
	uint8_t *body);
// False at a malformed control frame.
bool control_frames_read(
	struct link *link, const struct wire_header *header, struct arrival *arrival);

// ---- loss_recovery.c ----

void recovery_init(struct loss_recovery *recovery);
void recovery_add(struct link *link, struct retransmittable *item, uint64_t packet);
void recovery_take_ack(struct link *link, const struct wire_ack *ack);
uint64_t recovery_poll(struct link *link);

// ---- path_mtu.c: the largest datagram that the path carries ----

void probe_start(struct link *link);
void probe_delivered(struct link *link);
void probe_lost(struct link *link);
uint64_t probe_poll(struct link *link);

// ---- handshake.c ----

void handshake_init(struct link *link);
void handshake_receive(struct link *link, const struct wire_header *header);
uint64_t handshake_poll(struct link *link);
