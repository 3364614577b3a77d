// Writes and reads the bodies of notes datagrams: acks, credits, statuses and the like.
#include "dataplane/base/buffer.h"
#include "dataplane/link/internal.h"

#include <string.h>

struct note_writer {
	uint8_t *at;
	uint8_t *end;
};

// NULL if the note does not fit.
static void *add_note(struct note_writer *writer, enum wire_note kind, size_t size) {
	if ((size_t)(writer->end - writer->at) < 1 + size)
		return NULL;
	*writer->at = kind;
	writer->at += 1 + size;
	return writer->at - size;
}

static bool add_parcel(struct link *link, struct note_writer *writer, struct parcel *parcel) {
	void *note = NULL;
	switch (parcel->kind) {
	case PARCEL_CREDIT:
		if ((note = add_note(writer, NOTE_CREDIT, sizeof(struct wire_credit))) != NULL)
			write_credit(parcel, note);
		break;
	case PARCEL_STATUS:
		if ((note = add_note(writer, NOTE_STATUS, sizeof(struct wire_status))) != NULL)
			write_status(parcel, note);
		break;
	default:
		if ((note = add_note(writer, NOTE_CLOSE, sizeof(struct wire_close))) != NULL)
			memcpy(note, link->hub->farewell, sizeof(struct wire_close));
		break;
	}
	return note != NULL;
}

static uint32_t body_room(const struct link *link, uint32_t datagram_size) {
	return datagram_size - sizeof(struct wire_header) -
		guard_check_size(link->hub->keyring != NULL);
}

// A probe travels alone: it may well be lost, and must take nothing with it.
static void write_probe(struct link *link, struct note_writer *writer) {
	size_t size = body_room(link, link->probe.size) - 1;
	writer->end = writer->at + size + 1;
	memset(add_note(writer, NOTE_PADDING, size), 0, size);
	list_remove(&link->probe.parcel.node);
	flight_add(link, &link->probe.parcel, link->next_packet);
}

static void write_notes(struct link *link, struct note_writer *writer) {
	if (link->local == NULL) {
		link->seen.share = intake_share(&link->hub->intake, link->eager_until != 0);
		memcpy(add_note(writer, NOTE_ACK, sizeof(link->seen)), &link->seen,
		       sizeof(link->seen));
		link->unacked = 0;
		if (link->ping_due)
			add_note(writer, NOTE_PING, 0);
		link->ping_due = false;
	}
	LIST_EACH (node, &link->notes) {
		struct parcel *parcel = OWNER(node, struct parcel, node);
		if (parcel->kind == PARCEL_PROBE || !add_parcel(link, writer, parcel))
			return;
		list_remove(node);
		if (link->local == NULL)
			flight_add(link, parcel, link->next_packet);
	}
	link->notes_due = NEVER;
}

// Notes stay small enough for any path, so that they can report one that is narrow.
static struct note_writer writer_for(const struct link *link, uint8_t *body) {
	return (struct note_writer){body, body + body_room(link, WIRE_DATAGRAM_MIN)};
}

uint32_t notes_write(struct link *link, uint8_t *body) {
	struct note_writer writer = writer_for(link, body);
	if (link->notes.next == &link->probe.parcel.node)
		write_probe(link, &writer);
	else
		write_notes(link, &writer);
	return writer.at - body;
}

uint32_t notes_write_blocked(
	const struct link *link, const struct wire_blocked *blocked,
	const struct wire_close *farewell, uint8_t *body) {
	struct note_writer writer = writer_for(link, body);
	memcpy(add_note(&writer, NOTE_BLOCKED, sizeof(*blocked)), blocked, sizeof(*blocked));
	if (farewell != NULL)
		memcpy(add_note(&writer, NOTE_CLOSE, sizeof(*farewell)), farewell,
		       sizeof(*farewell));
	return writer.at - body;
}

static void take_close(struct link *link, const struct wire_close *farewell) {
	if (link->report.verdict == LINK_FINE) {
		link->report.farewell = *farewell;
		link->report.farewell.text[sizeof(farewell->text) - 1] = '\0';
	}
	link->report.parted = true;
	link_give_verdict(link, LINK_CLOSED, 0);
}

static bool
take_note(struct link *link, struct weir_bytes *body, uint64_t packet, struct arrival *arrival) {
	static const size_t sizes[] = {
		[NOTE_ACK] = sizeof(struct wire_ack),
		[NOTE_CREDIT] = sizeof(struct wire_credit),
		[NOTE_STATUS] = sizeof(struct wire_status),
		[NOTE_CLOSE] = sizeof(struct wire_close),
		[NOTE_PADDING] = 0,
		[NOTE_BLOCKED] = sizeof(struct wire_blocked),
	};
	uint8_t kind = *bytes_take(body, 1);
	const void *note = kind < COUNT_OF(sizes) ? bytes_take(body, sizes[kind]) : NULL;
	if (note == NULL)
		return false;
	switch (kind) {
	case NOTE_ACK:
		if (((const struct wire_ack *)note)->largest >= link->next_packet)
			return false;
		flight_take_ack(link, note);
		return true;
	case NOTE_CREDIT:
		arrival->ack = max_u64(arrival->ack, ACK_SOME_TIME);
		arrival->for_channels = true;
		return on_credit(link, note, packet);
	case NOTE_STATUS:
		arrival->ack = max_u64(arrival->ack, ACK_SOON);
		arrival->for_channels = true;
		return on_status(link, note, packet);
	case NOTE_CLOSE:
		take_close(link, note);
		break;
	case NOTE_PADDING:
		body->size = 0;
		break;
	case NOTE_BLOCKED:
		link->report.blocked = *(const struct wire_blocked *)note;
		break;
	case NOTE_PING:
		break;
	default:
		return false;
	}
	arrival->ack = ACK_NOW;
	return true;
}

bool notes_take(struct link *link, const struct wire_header *header, struct arrival *arrival) {
	for (struct weir_bytes body = {header + 1, header->size}; body.size > 0;)
		if (!take_note(link, &body, header->packet, arrival))
			return false;
	return true;
}
