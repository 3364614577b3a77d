// Writes and reads the bodies of control packets: acks, credits, statuses and the like.
#include "dataplane/base/buffer.h"
#include "dataplane/transport/internal.h"

#include <string.h>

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

static bool
add_item(struct link *link, struct control_writer *writer, struct retransmittable *item) {
	void *control = NULL;
	switch (item->kind) {
	case ITEM_CREDIT:
		if ((control = add_control_frame(
			     writer, CONTROL_CREDIT, sizeof(struct wire_credit))) != NULL)
			flow_control_write_credit(item, control);
		break;
	case ITEM_STATUS:
		if ((control = add_control_frame(
			     writer, CONTROL_STATUS, sizeof(struct wire_status))) != NULL)
			send_stream_write_status(item, control);
		break;
	default:
		if ((control = add_control_frame(
			     writer, CONTROL_CLOSE, sizeof(struct wire_close))) != NULL)
			memcpy(control, link->transport->close_frame, sizeof(struct wire_close));
		break;
	}
	return control != NULL;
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

static void write_queued(struct link *link, struct control_writer *writer) {
	if (link->local == NULL) {
		link->ack_window.share =
			budget_share(&link->transport->budget, link->window_limited_until != 0);
		memcpy(add_control_frame(writer, CONTROL_ACK, sizeof(link->ack_window)),
		       &link->ack_window, sizeof(link->ack_window));
		link->unacked = 0;
		if (link->ping_due)
			add_control_frame(writer, CONTROL_PING, 0);
		link->ping_due = false;
	}
	LIST_EACH (node, &link->control_queue) {
		struct retransmittable *item = OWNER(node, struct retransmittable, node);
		if (item->kind == ITEM_PROBE || !add_item(link, writer, item))
			return;
		list_remove(node);
		if (link->local == NULL)
			recovery_add(link, item, link->next_packet);
	}
	link->control_due = NEVER;
}

// Control packets stay small enough for any path, so they still pass where full-size packets are
// dropped.
static struct control_writer writer_for(const struct link *link, uint8_t *body) {
	return (struct control_writer){body, body + body_room(link, WIRE_DATAGRAM_MIN)};
}

uint32_t control_frames_write(struct link *link, uint8_t *body) {
	struct control_writer writer = writer_for(link, body);
	if (link->control_queue.next == &link->probe.item.node)
		write_probe(link, &writer);
	else
		write_queued(link, &writer);
	return writer.at - body;
}

uint32_t control_frames_write_stalled(
	const struct link *link, uint64_t notice, const struct wire_close *close_frame,
	uint8_t *body) {
	struct control_writer writer = writer_for(link, body);
	memcpy(add_control_frame(&writer, CONTROL_STALLED, sizeof(notice)), &notice,
	       sizeof(notice));
	if (close_frame != NULL)
		memcpy(add_control_frame(&writer, CONTROL_CLOSE, sizeof(*close_frame)), close_frame,
		       sizeof(*close_frame));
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

static bool read_control_frame(
	struct link *link, struct weir_bytes *body, uint64_t packet, struct arrival *arrival) {
	static const size_t sizes[] = {
		[CONTROL_ACK] = sizeof(struct wire_ack),
		[CONTROL_CREDIT] = sizeof(struct wire_credit),
		[CONTROL_STATUS] = sizeof(struct wire_status),
		[CONTROL_CLOSE] = sizeof(struct wire_close),
		[CONTROL_PADDING] = 0,
		[CONTROL_STALLED] = sizeof(uint64_t),
	};
	uint8_t kind = *bytes_take(body, 1);
	const void *control = kind < COUNT_OF(sizes) ? bytes_take(body, sizes[kind]) : NULL;
	if (control == NULL)
		return false;
	switch (kind) {
	case CONTROL_ACK:
		if (((const struct wire_ack *)control)->largest >= link->next_packet)
			return false;
		recovery_take_ack(link, control);
		return true;
	case CONTROL_CREDIT:
		arrival->ack = max_u64(arrival->ack, ACK_SOME_TIME);
		arrival->for_streams = true;
		return send_stream_take_credit(link, control, packet);
	case CONTROL_STATUS:
		arrival->ack = max_u64(arrival->ack, ACK_SOON);
		arrival->for_streams = true;
		return receive_stream_take_status(link, control, packet);
	case CONTROL_CLOSE:
		take_close(link, control);
		break;
	case CONTROL_PADDING:
		body->size = 0;
		break;
	case CONTROL_STALLED:
		counter_set(&link->report.stall_notice, *(const unaligned_uint64_t *)control);
		break;
	case CONTROL_PING:
		break;
	default:
		return false;
	}
	arrival->ack = ACK_NOW;
	return true;
}

bool control_frames_read(
	struct link *link, const struct wire_header *header, struct arrival *arrival) {
	for (struct weir_bytes body = {header + 1, header->size}; body.size > 0;)
		if (!read_control_frame(link, &body, header->packet, arrival))
			return false;
	return true;
}
