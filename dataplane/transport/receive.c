// Checks a link's incoming datagrams and passes on what they hold.
#include "dataplane/transport/ack_window.h"
#include "dataplane/transport/internal.h"

#include <string.h>

// While data flows, each credit replaces the one before, so acknowledging each would waste packets.
// If one is lost, its sender sees a gap in a later ack or sends a ping.
#define CREDIT_ACK_DELAY (20 * MILLISECOND)
#define WINDOW_LIMITED_MEMORY (20 * MILLISECOND)

struct rte_mbuf *datagram_keep(struct transport *transport, struct datagram *datagram) {
	struct rte_mbuf *mbuf = datagram->mbuf;
	if (!datagram->in_batch) {
		datagram->mbuf = NULL;
		return mbuf;
	}
	struct rte_mbuf *copy = rte_pktmbuf_alloc(transport->config.pool);
	if (copy == NULL) {
		transport_count_drop(transport, DROP_NO_MBUF);
		return NULL;
	}
	memcpy(datagram_header(copy), datagram->header, datagram->size);
	datagram_finish(copy, datagram->size);
	datagram_copy_source(copy, mbuf);
	return copy;
}

static bool take_frame(struct link *link, struct datagram *datagram, enum drop_reason *reason) {
	struct rte_mbuf *mbuf = datagram_keep(link->transport, datagram);
	if (mbuf == NULL) {
		*reason = DROP_EARLY;
		return false;
	}
	struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	struct frame *frame = frame_init(mbuf, header + 1);
	frame->size = header->size - sizeof(struct wire_data);
	if (receive_stream_take_frame(link, frame, reason))
		return true;
	rte_pktmbuf_free(mbuf);
	return false;
}

static struct arrival take_body(struct link *link, struct datagram *datagram) {
	struct wire_header *header = datagram->header;
	struct arrival arrival = {0};
	enum drop_reason reason = DROP_MALFORMED;
	bool sound = false;
	if (header->type == WIRE_CONTROL) {
		sound = control_frames_read(link, header, &arrival);
	} else if (
		(header->type == WIRE_DATA || header->type == WIRE_DATA_WINDOW_LIMITED) &&
		header->size > sizeof(struct wire_data)) {
		// Within a node, a run is passed on whole.
		const uint8_t last_part = ((const struct wire_data *)(header + 1))->last_part;
		const bool is_part = last_part > 0 && link->local == NULL;
		counter_add(&link->report.frames_received, is_part ? 1 : last_part + 1);
		sound = is_part ? receive_stream_take_part(link, datagram, &reason)
				: take_frame(link, datagram, &reason);
		arrival = (struct arrival){
			ACK_SOON, .for_streams = true, .later = !sound && reason == DROP_EARLY};
	}
	if (!sound)
		link_count_drop(link, reason);
	return arrival;
}

bool link_receive_local(struct link *link, struct datagram *datagram) {
	return take_body(link, datagram).for_streams;
}

static bool admit(struct link *link, const struct datagram *datagram, enum drop_reason *reason) {
	struct wire_header *header = datagram->header;
	if (datagram->size <
	    sizeof(*header) + header->size + packet_check_size(link->transport->keyring != NULL))
		*reason = DROP_TRUNCATED;
	else if (ack_window_check(&link->ack_window, header->packet) != PACKET_NEW)
		*reason = DROP_REPLAYED;
	else if (!packet_unprotect(&link->incoming, header, link->ack_window.largest))
		*reason = DROP_BAD_CHECK;
	else
		return true;
	return false;
}

bool link_receive(struct link *link, struct datagram *datagram) {
	struct transport *transport = link->transport;
	enum drop_reason reason = DROP_MALFORMED;
	if (!admit(link, datagram, &reason)) {
		link_count_drop(link, reason);
		return false;
	}
	const struct wire_header *header = datagram->header;
	const uint64_t packet = header->packet;
	const uint64_t advance = packet - min_u64(packet, link->ack_window.largest);
	const bool window_limited =
		header->type == WIRE_DATA_WINDOW_LIMITED && !link->peer_on_long_path;
	link->last_heard_at = transport->now;
	if (unlikely(datagram_is_marked(datagram->mbuf))) {
		link->ack_window.marked++;
		if (!link->peer_on_long_path)
			budget_count_mark(&transport->budget);
	}
	const struct arrival arrival = take_body(link, datagram);
	if (arrival.later)
		return true;
	if (window_limited) {
		transport->budget.window_limited_senders += link->window_limited_until == 0;
		link->window_limited_until = transport->now + WINDOW_LIMITED_MEMORY;
	}
	// Packets lost while the link was being set up say nothing about congestion.
	if (link_phase(link) == LINK_UP && !link->peer_on_long_path)
		budget_count_packet(&transport->budget, advance, window_limited);
	ack_window_add(&link->ack_window, packet);

	link->unacked += arrival.ack == ACK_SOON;
	link->unacked_credits += arrival.credits;
	if (arrival.ack == ACK_NEVER)
		return false;
	if (arrival.ack == ACK_NOW || advance != 1 || link->unacked >= link->ack_every ||
	    link->unacked_credits >= CONTROL_IN_FLIGHT_MAX / 4)
		link_control_due_by(link, transport->now);
	else
		link_control_due_by(
			link,
			transport->now +
				(arrival.ack == ACK_SOON ? link->ack_delay : CREDIT_ACK_DELAY));
	return arrival.for_streams;
}
