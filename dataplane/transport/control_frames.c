// Writes and reads the bodies of control packets: acks, credits, statuses and the like.
#include "dataplane/base/buffer.h"
#include "dataplane/transport/internal.h"

#include <string.h>

#define ACK_EVERY_USUAL 16
#define ACK_EVERY_MAX 128
#define LATE_ACKS_MAX 5 // in one packet
#define ROUND_TRIP_MAX (10 * SECOND)

static_assert(
	sizeof(struct wire_header) + LATE_ACKS_MAX * (1 + sizeof(struct wire_packet_map)) + 1 +
			sizeof(struct wire_ack) + 1 + WIRE_TAG_SIZE <=
		WIRE_DATAGRAM_MIN,
	"the acks and a ping fit in any control packet");

struct control_writer {
	uint8_t *at;
	uint8_t *end;
};

// NULL if the frame does not fit.
static void *
add_control_frame(struct control_writer *writer, enum wire_control_type kind, size_t size) {
	if ((size_t)(writer->end - writer->at) < 1 + size)
		return NULL;
	*writer->at = kind;
	writer->at += 1 + size;
	return writer->at - size;
}

static bool add_copy(
	struct control_writer *writer, enum wire_control_type kind, const void *content,
	size_t size) {
	void *control = add_control_frame(writer, kind, size);
	if (control != NULL)
		memcpy(control, content, size);
	return control != NULL;
}

// Until the peer is known to have the stream's name, its status goes in an open frame.
static bool add_status(struct control_writer *writer, struct send_stream *stream) {
	const size_t prefix = stream->announced ? 0 : 1 + stream->name.size;
	uint8_t *to = add_control_frame(
		writer, stream->announced ? CONTROL_STATUS : CONTROL_OPEN,
		prefix + sizeof(stream->status) + stream->status.event_size);
	if (to == NULL)
		return false;
	if (prefix > 0) {
		*to = stream->name.size;
		memcpy(to + 1, stream->name.data, stream->name.size);
	}
	to = mempcpy(to + prefix, &stream->status, sizeof(stream->status));
	if (stream->status.event_size > 0)
		memcpy(to, stream->event_bytes, stream->status.event_size);
	stream->reported_sealed = stream->status.sealed;
	return true;
}

static bool
add_item(struct link *link, struct control_writer *writer, struct retransmittable *item) {
	struct wire_credit *credit = NULL;
	switch (item->kind) {
	case ITEM_CREDIT:
		if ((credit = add_control_frame(writer, CONTROL_CREDIT, sizeof(*credit))) != NULL)
			flow_control_write_credit(
				OWNER(item, struct receive_stream, credit), credit);
		return credit != NULL;
	case ITEM_STATUS:
		return add_status(writer, OWNER(item, struct send_stream, status_item));
	case ITEM_LINK_CREDIT:
		return add_copy(
			writer, CONTROL_LINK_CREDIT, &link->inbound.credit,
			sizeof(link->inbound.credit));
	default:
		return add_copy(
			writer, CONTROL_CLOSE, link->transport->close_frame,
			sizeof(struct wire_close));
	}
}

void control_frame_delivered(struct link *link, struct retransmittable *item) {
	if (item->kind == ITEM_CREDIT) {
		receive_stream_credit_delivered(OWNER(item, struct receive_stream, credit));
	} else if (item->kind == ITEM_STATUS) {
		send_stream_status_delivered(OWNER(item, struct send_stream, status_item));
	} else if (item->kind == ITEM_PROBE) {
		probe_delivered(link);
	} else if (item->kind == ITEM_CLOSE) {
		link->report.close_delivered = true;
		link_report_changed(link);
	}
	// CONTROL_IN_FLIGHT_MAX may have held back other control frames.
	if (link->recovery.control_frames == CONTROL_IN_FLIGHT_MAX / 2 &&
	    !list_empty(&link->control_queue) && link->shared.sender == NULL)
		link_control_due_by(link, link->transport->now);
}

static uint32_t body_room(const struct link *link, uint32_t datagram_size) {
	return datagram_size - sizeof(struct wire_header) -
		packet_check_size(link->transport->keyring != NULL);
}

// A path MTU probe gets a packet of its own, so that losing it loses nothing else.
static void write_probe(struct link *link, struct control_writer *writer) {
	size_t size = body_room(link, link->probe.size) - 1;
	writer->end = writer->at + size + 1;
	memset(add_control_frame(writer, CONTROL_PADDING, size), 0, size);
	list_remove(&link->probe.item.node);
	recovery_add(link, &link->probe.item, link->next_packet);
}

// Returns whether it has written all that may be sent now.
static bool write_queued(struct link *link, struct control_writer *writer, uint64_t packet) {
	LIST_EACH (node, &link->control_queue) {
		struct retransmittable *item = OWNER(node, struct retransmittable, node);
		if (link->recovery.control_frames >= CONTROL_IN_FLIGHT_MAX &&
		    link->shared.sender == NULL)
			break;
		if (item->kind == ITEM_PROBE || !add_item(link, writer, item))
			return false;
		list_remove(node);
		if (link->local == NULL)
			recovery_add(link, item, packet);
		else
			control_frame_delivered(link, item);
	}
	return true;
}

static void write_ack(struct link *link, struct control_writer *writer) {
	// These come first, or the ack would make the peer take their packets for lost.
	struct wire_packet_map late;
	for (int i = 0; i < LATE_ACKS_MAX && ack_window_write_late(&link->ack_window, &late); i++)
		add_copy(writer, CONTROL_LATE_ACK, &late, sizeof(late));
	struct wire_ack *ack = add_control_frame(writer, CONTROL_ACK, sizeof(*ack));
	ack_window_write(&link->ack_window, ack);
	struct congestion_budget *budget = &link->transport->budget;
	if (!link->peer_on_long_path)
		budget->reordering = max_u64(budget->reordering, ack->reordering);
	ack->share = budget_share(budget, link->window_limited_until != 0);
	ack->round_trip = cwnd_round_trip_to_cover(link);
	ack->long_path = link->window.long_path;
	// After a quarter of the sender's window, so that the sender need not wait. Through the
	// kernel an ack costs a system call at both ends, so a large window gets fewer. Elsewhere
	// that would only keep more of the sender's frames out of its cache.
	const uint32_t window = ack->share / SHARE_UNIT;
	const uint32_t most = link->transport->config.port->sends_batches
		? clamp_u64(window / 16, ACK_EVERY_USUAL, ACK_EVERY_MAX)
		: ACK_EVERY_USUAL;
	link->ack_every =
		link->peer_on_long_path ? ACK_EVERY_USUAL : clamp_u64(window / 4, 1, most);
	link->unacked = link->unacked_credits = 0;
	// If a control frame has been lost, this packet shows the peer a gap, which it acknowledges
	// at once. So no ping is needed yet.
	if (link->recovery.frames == 0)
		link->recovery.asked_at = link->transport->now;
	if (link->ping_due)
		add_control_frame(writer, CONTROL_PING, 0);
	link->ping_due = false;
}

// Control packets stay small enough for any path, so they still pass where full-size packets are
// dropped.
static struct control_writer writer_for(const struct link *link, uint8_t *body) {
	return (struct control_writer){body, body + body_room(link, WIRE_DATAGRAM_MIN)};
}

uint32_t control_frames_write(struct link *link, uint8_t *body) {
	struct control_writer writer = writer_for(link, body);
	if (link->control_queue.next == &link->probe.item.node) {
		write_probe(link, &writer);
		return writer.at - body;
	}
	if (link->local == NULL)
		write_ack(link, &writer);
	if (link->shared.sender != NULL || link->shared.offered != NULL ||
	    write_queued(link, &writer, link->next_packet))
		link->control_due = NEVER;
	return writer.at - body;
}

uint32_t control_frames_write_queue(struct link *link, uint8_t *body, uint64_t packet) {
	struct control_writer writer = writer_for(link, body);
	write_queued(link, &writer, packet);
	return writer.at - body;
}

uint32_t control_frames_write_stalled(
	const struct link *link, uint64_t notice, const struct wire_close *close_frame,
	uint8_t *body) {
	struct control_writer writer = writer_for(link, body);
	add_copy(&writer, CONTROL_STALLED, &notice, sizeof(notice));
	if (close_frame != NULL)
		add_copy(&writer, CONTROL_CLOSE, close_frame, sizeof(*close_frame));
	return writer.at - body;
}

static void take_close(struct link *link, const struct wire_close *close_frame) {
	if (link->report.error == LINK_FINE) {
		link->report.close_frame = *close_frame;
		link->report.close_frame.text[sizeof(close_frame->text) - 1] = '\0';
	}
	link->report.close_delivered = true;
	link_fail(link, LINK_CLOSED, 0);
}

static enum frame_result
read_status(struct link *link, struct weir_bytes *body, uint64_t packet, bool opens) {
	struct weir_bytes name = {0};
	uint8_t name_size = 0;
	if (opens &&
	    (!bytes_read(body, &name_size, 1) || (name.data = bytes_take(body, name_size)) == NULL))
		return FRAME_MALFORMED;
	name.size = name_size;
	const struct wire_status *status = (const void *)bytes_take(body, sizeof(*status));
	if (status == NULL || bytes_take(body, status->event_size) == NULL)
		return FRAME_MALFORMED;
	return receive_stream_take_status(link, status, opens ? &name : NULL, packet);
}

static void take_ack(struct link *link, const struct wire_ack *ack, uint64_t packet) {
	if (packet > link->ack_window.largest) {
		link->peer_round_trip = min_u64(ack->round_trip * MICROSECOND, ROUND_TRIP_MAX);
		link->peer_on_long_path = ack->long_path != 0;
		link->ack_delay =
			ack_delay_for(link->peer_on_long_path ? link->peer_round_trip : 0);
	}
	recovery_take_ack(link, ack);
}

static enum frame_result read_control_frame(
	struct link *link, struct weir_bytes *body, uint64_t packet, struct arrival *arrival) {
	static const size_t sizes[] = {
		[CONTROL_ACK] = sizeof(struct wire_ack),
		[CONTROL_CREDIT] = sizeof(struct wire_credit),
		[CONTROL_CLOSE] = sizeof(struct wire_close),
		[CONTROL_STALLED] = sizeof(uint64_t),
		[CONTROL_LINK_CREDIT] = sizeof(struct wire_link_credit),
		[CONTROL_LATE_ACK] = sizeof(struct wire_packet_map),
	};
	uint8_t kind = *bytes_take(body, 1);
	const void *control = kind < COUNT_OF(sizes) ? bytes_take(body, sizes[kind]) : NULL;
	if (control == NULL)
		return FRAME_MALFORMED;
	switch (kind) {
	case CONTROL_ACK:
	case CONTROL_LATE_ACK:
		// An ack starts with its map.
		if (((const struct wire_packet_map *)control)->largest >= link->next_packet)
			return FRAME_MALFORMED;
		if (link->shared.sender == NULL && kind == CONTROL_ACK)
			take_ack(link, control, packet);
		else if (link->shared.sender == NULL)
			recovery_take_late_ack(link, control);
		return FRAME_TAKEN;
	case CONTROL_CREDIT:
		arrival->ack = max_u64(
			arrival->ack,
			((const struct wire_credit *)control)->closed ? ACK_SOON : ACK_SOME_TIME);
		arrival->for_streams = true;
		arrival->credits++;
		return send_stream_take_credit(link, control, packet);
	case CONTROL_OPEN:
	case CONTROL_STATUS:
		arrival->ack = max_u64(arrival->ack, ACK_SOON);
		arrival->for_streams = true;
		return read_status(link, body, packet, kind == CONTROL_OPEN);
	case CONTROL_LINK_CREDIT:
		arrival->for_streams = true;
		send_streams_take_link_credit(link, control, packet);
		break;
	case CONTROL_CLOSE:
		take_close(link, control);
		break;
	case CONTROL_PADDING:
		body->size = 0;
		break;
	case CONTROL_STALLED: {
		uint64_t notice;
		memcpy(&notice, control, sizeof(notice));
		counter_set(&link->report.stall_notice, notice);
		break;
	}
	case CONTROL_PING:
		break;
	default:
		return FRAME_MALFORMED;
	}
	arrival->ack = ACK_NOW;
	return FRAME_TAKEN;
}

bool control_frames_read(
	struct link *link, const struct wire_header *header, struct arrival *arrival) {
	for (struct weir_bytes body = {header + 1, header->size}; body.size > 0;) {
		const enum frame_result result =
			read_control_frame(link, &body, header->packet, arrival);
		if (result == FRAME_MALFORMED)
			return false;
		arrival->later |= result == FRAME_LATER;
	}
	return true;
}
