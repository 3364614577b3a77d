// Turns a link's queues into datagrams.
#include "dataplane/transport/internal.h"

#include <rte_ring.h>
#include <string.h>

// The wait when the pool or a sibling's ring is full.
#define RETRY_DELAY (20 * MICROSECOND)

void header_init(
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

struct rte_mbuf *link_new_datagram(struct link *link, enum wire_type type) {
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(link->transport->config.pool);
	if (mbuf == NULL)
		link_count_drop(link, DROP_NO_MBUF);
	else
		header_init(datagram_header(mbuf), link->transport, type, link->peer_queue);
	return mbuf;
}

// Completes the header, for a body of this size. Returns the packet's number.
static uint64_t number(struct link *link, struct rte_mbuf *mbuf, uint32_t size) {
	struct wire_header *header = datagram_header(mbuf);
	header->size = size;
	header->session = link->outgoing.session;
	return header->packet = link->next_packet++;
}

// A datagram that stays in the node needs no check.
static void protect(struct link *link, struct rte_mbuf *mbuf) {
	struct wire_header *header = datagram_header(mbuf);
	datagram_finish(
		mbuf,
		link->local != NULL ? sizeof(*header) + header->size
				    : packet_protect(&link->outgoing, header));
}

// How many datagrams can be sent now.
static uint32_t room(const struct link *link) {
	const struct transport_config *config = &link->transport->config;
	if (link->local == NULL)
		return config->port->ops->room(config->port);
	return min_u64(rte_ring_free_count(link->outbox), PORT_BURST);
}

static void transmit(struct link *link, struct rte_mbuf **burst, uint32_t count) {
	struct transport *transport = link->transport;
	link->last_sent_at = transport->now;
	// Protection is a separate pass over the burst. Its vector loads would stall if they read a
	// header that had only just been written.
	for (uint32_t i = 0; i < count; i++)
		protect(link, burst[i]);
	if (link->local == NULL) {
		transport->config.port->ops->send(
			transport->config.port, &link->route, burst, count, transport->now);
		return;
	}
	uint32_t queued = rte_ring_sp_enqueue_bulk(link->outbox, (void **)burst, count, NULL);
	INVARIANT(queued == count); // a local link never resends
	link->local->config.callbacks->wake(link->local);
}

// When to come back after finding no room.
static uint64_t when_full(const struct link *link) {
	return link->transport->now + (link->local != NULL ? RETRY_DELAY : 0);
}

static uint8_t *body_of(const struct rte_mbuf *mbuf) {
	return (uint8_t *)(datagram_header(mbuf) + 1);
}

uint64_t link_send_control(struct link *link) {
	while (link->control_due <= link->transport->now) {
		if (room(link) == 0)
			return when_full(link);
		struct rte_mbuf *mbuf = link_new_datagram(link, WIRE_CONTROL);
		if (mbuf == NULL)
			return link->transport->now + RETRY_DELAY;
		number(link, mbuf, control_frames_write(link, body_of(mbuf)));
		transmit(link, &mbuf, 1);
	}
	return link->control_due;
}

void link_send_stalled(
	struct link *link, uint64_t notice, const struct wire_close *close_frame, uint64_t now) {
	struct port_queue *port = link->transport->config.port;
	struct rte_mbuf *mbuf = room(link) > 0 ? link_new_datagram(link, WIRE_CONTROL) : NULL;
	if (mbuf == NULL)
		return;
	number(link, mbuf, control_frames_write_stalled(link, notice, close_frame, body_of(mbuf)));
	protect(link, mbuf);
	port->ops->send(port, &link->route, &mbuf, 1, now);
}

// A frame is resent as a copy, because the device may still be reading the original mbuf. The
// original was encrypted in place, so the copy is decrypted before it gets its new packet number.
static struct rte_mbuf *copy_to_resend(struct link *link, struct frame *frame) {
	const struct wire_header *sent = datagram_header(frame_mbuf(frame));
	struct rte_mbuf *copy = link_new_datagram(link, sent->type);
	if (copy == NULL)
		return NULL;
	memcpy(datagram_header(copy), sent,
	       sizeof(*sent) + sent->size + packet_check_size(link->transport->keyring != NULL));
	if (link->transport->keyring == NULL || sent->packet == 0 ||
	    packet_unprotect(&link->outgoing, datagram_header(copy), sent->packet))
		return copy;
	// Decryption fails only if there was no memory to derive the key.
	transport_count_drop(link->transport, DROP_BAD_CHECK);
	rte_pktmbuf_free(copy);
	return NULL;
}

// The datagram for a frame's next try, or NULL.
static struct rte_mbuf *datagram_for(struct link *link, struct frame *frame, enum wire_type type) {
	struct rte_mbuf *mbuf =
		frame->item.losses > 0 ? copy_to_resend(link, frame) : frame_mbuf(frame);
	if (mbuf == NULL)
		return NULL;
	if (link->local == NULL && frame->item.losses == 0)
		rte_mbuf_refcnt_update(mbuf, 1);
	header_init(datagram_header(mbuf), link->transport, type, link->peer_queue);
	return mbuf;
}

uint64_t link_send_frames(struct link *link) {
	if (link_next_frame(link) == NULL || link_phase(link) != LINK_UP)
		return NEVER;
	uint32_t window = link->local != NULL
		? UINT32_MAX
		: cwnd_room(&link->window, link->recovery.frames, link->transport->now);
	uint32_t allowed = min_u64(window, room(link));
	enum wire_type type =
		link->held_back || link->waiting > window ? WIRE_DATA_WINDOW_LIMITED : WIRE_DATA;

	struct rte_mbuf *burst[PORT_BURST];
	uint32_t count = 0;
	struct frame *frame = NULL;
	while (count < allowed && (frame = link_next_frame(link)) != NULL &&
	       (burst[count] = datagram_for(link, frame, type)) != NULL) {
		list_remove(&frame->item.node);
		link->waiting--;
		uint64_t packet = number(link, burst[count++], sizeof(*frame->data) + frame->size);
		if (link->local != NULL) {
			send_stream_frame_delivered(frame);
			continue;
		}
		recovery_add(link, &frame->item, packet);
		counter_add(&link->report.frames_resent, frame->item.losses > 0);
	}
	if (count > 0) {
		counter_add(&link->report.frames_sent, count);
		transmit(link, burst, count);
	}

	link->held_back = link_next_frame(link) != NULL && count == window;
	if (link_next_frame(link) == NULL)
		return NEVER;
	if (link->held_back) // an ack will schedule the link, unless it is being paced
		return link->window.paced_until > link->transport->now ? link->window.paced_until
								       : NEVER;
	return count == allowed ? when_full(link) : link->transport->now + RETRY_DELAY;
}
