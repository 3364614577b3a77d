// Checks a link's incoming datagrams and passes on what they hold.
#include "dataplane/transport/ack_window.h"
#include "dataplane/transport/internal.h"

#define ACK_EVERY_MAX 16
// While data flows, each credit replaces the one before, so acknowledging each would waste packets.
// If one is lost, its sender sees a gap in a later ack or sends a ping.
#define CREDIT_ACK_DELAY (2 * MILLISECOND)
#define WINDOW_LIMITED_MEMORY (20 * MILLISECOND)

static struct arrival take_body(struct link *link, struct rte_mbuf *mbuf) {
	struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	struct arrival arrival = {0};
	enum drop_reason reason = DROP_MALFORMED;
	bool sound = true;
	if (header->type == WIRE_CONTROL) {
		sound = control_frames_read(link, header, &arrival);
	} else if (
		(header->type == WIRE_DATA || header->type == WIRE_DATA_WINDOW_LIMITED) &&
		header->size > sizeof(struct wire_data)) {
		struct frame *frame = frame_of(mbuf);
		frame->data = (struct wire_data *)(header + 1);
		frame->size = header->size - sizeof(struct wire_data);
		arrival = (struct arrival){ACK_SOON, .for_streams = true};
		counter_add(&link->report.frames_received, 1);
		if (receive_stream_take_frame(link, frame, &reason))
			return arrival;
		arrival.later = reason == DROP_EARLY;
		sound = false;
	} else {
		sound = false;
	}
	if (!sound)
		link_count_drop(link, reason);
	rte_pktmbuf_free(mbuf);
	return arrival;
}

bool link_receive_local(struct link *link, struct rte_mbuf *mbuf) {
	return take_body(link, mbuf).for_streams;
}

static bool admit(struct link *link, struct rte_mbuf *mbuf, enum drop_reason *reason) {
	struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	if (mbuf->data_len <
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

// The number of frames after which to send an ack: a quarter of the sender's window, so that the
// sender need not wait.
static uint32_t ack_every(const struct link *link) {
	return clamp_u64(link->ack_window.share / SHARE_UNIT / 4, 1, ACK_EVERY_MAX);
}

bool link_receive(struct link *link, struct rte_mbuf *mbuf) {
	struct transport *transport = link->transport;
	enum drop_reason reason = DROP_MALFORMED;
	if (!admit(link, mbuf, &reason)) {
		link_count_drop(link, reason);
		rte_pktmbuf_free(mbuf);
		return false;
	}
	const struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	const uint64_t packet = header->packet;
	const uint64_t advance = packet - min_u64(packet, link->ack_window.largest);
	const bool window_limited = header->type == WIRE_DATA_WINDOW_LIMITED;
	link->last_heard_at = transport->now;
	const struct arrival arrival = take_body(link, mbuf);
	if (arrival.later)
		return true;
	if (window_limited) {
		transport->budget.window_limited_senders += link->window_limited_until == 0;
		link->window_limited_until = transport->now + WINDOW_LIMITED_MEMORY;
	}
	// Packets lost while the link was being set up say nothing about congestion.
	if (link_phase(link) == LINK_UP)
		budget_count_packet(&transport->budget, advance, window_limited);
	ack_window_add(&link->ack_window, packet);

	link->unacked += arrival.ack == ACK_SOON;
	if (arrival.ack == ACK_NEVER)
		return false;
	if (arrival.ack == ACK_NOW || advance != 1 || link->unacked >= ack_every(link))
		link_control_due_by(link, transport->now);
	else
		link_control_due_by(
			link,
			transport->now + (arrival.ack == ACK_SOON ? ACK_DELAY : CREDIT_ACK_DELAY));
	return arrival.for_streams;
}
