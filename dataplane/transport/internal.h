// What the link's own files call in each other.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/transport/transport.h"

// How long an ack or a lazy note waits for others to share its packet.
#define ACK_DELAY (25 * MICROSECOND)

static inline uint32_t workers_on(const struct transport_config *config, uint32_t node) {
	return config->first_worker[node + 1] - config->first_worker[node];
}

// ---- link.c ----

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
// For transport_keep_alive, so it keeps off the link's queues.
void link_send_stalled(
	struct link *link, const struct wire_blocked *blocked, const struct wire_close *close_frame,
	uint64_t now);
// Each returns when to try again.
uint64_t link_send_control(struct link *link);
uint64_t link_send_frames(struct link *link);

// ---- receive.c: each takes the mbuf and returns whether it concerned a channel ----

bool link_receive(struct link *link, struct rte_mbuf *mbuf);
bool link_receive_local(struct link *link, struct rte_mbuf *mbuf);

// ---- notes.c ----

// What a datagram turned out to hold.
struct arrival {
	enum { ACK_NEVER, ACK_SOME_TIME, ACK_SOON, ACK_NOW } ack;
	bool for_channels;
};

// Each returns the size of the body. The first is for the link's next packet.
uint32_t control_frames_write(struct link *link, uint8_t *body);
uint32_t control_frames_write_stalled(
	const struct link *link, const struct wire_blocked *blocked,
	const struct wire_close *close_frame, uint8_t *body);
// False at a note that makes no sense.
bool control_frames_read(
	struct link *link, const struct wire_header *header, struct arrival *arrival);

// ---- flight.c: acks, loss and the window ----

void recovery_init(struct loss_recovery *recovery);
void recovery_add(struct link *link, struct retransmittable *item, uint64_t packet);
void recovery_take_ack(struct link *link, const struct wire_ack *ack);
uint64_t recovery_poll(struct link *link);
// Frames that may be sent now.
uint32_t recovery_room(struct link *link);

// ---- probe.c: the largest datagram that the path carries ----

void probe_start(struct link *link);
void probe_delivered(struct link *link);
void probe_lost(struct link *link);
uint64_t probe_poll(struct link *link);

// ---- handshake.c ----

void handshake_init(struct link *link);
void handshake_receive(struct link *link, const struct wire_header *header);
uint64_t handshake_poll(struct link *link);
