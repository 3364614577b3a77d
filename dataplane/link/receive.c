// Checks a link's incoming datagrams and passes on what they hold.
#include "dataplane/base/buffer.h"
#include "dataplane/link/internal.h"
#include "dataplane/link/seen.h"

#define ACK_EVERY_MAX 16
// While data flows, each credit replaces the last, so acking them all would only take room from the
// data. A lost one shows as a gap, or makes its sender ask.
#define CREDIT_ACK_DELAY (2 * MILLISECOND)
#define EAGER_MEMORY (20 * MILLISECOND)

// What a datagram turned out to hold.
struct arrival {
	enum { ACK_NEVER, ACK_SOME_TIME, ACK_SOON, ACK_NOW } ack;
	bool for_channels;
};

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

static struct arrival take_body(struct link *link, struct rte_mbuf *mbuf) {
	struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	struct arrival arrival = {0};
	enum drop_reason reason = DROP_MALFORMED;
	bool sound = true;
	if (header->type == WIRE_NOTES) {
		struct weir_bytes body = {header + 1, header->size};
		while (sound && body.size > 0)
			sound = take_note(link, &body, header->packet, &arrival);
	} else if (
		(header->type == WIRE_DATA || header->type == WIRE_DATA_EAGER) &&
		header->size > sizeof(struct wire_data)) {
		struct frame *frame = frame_of(mbuf);
		frame->data = (struct wire_data *)(header + 1);
		frame->size = header->size - sizeof(struct wire_data);
		arrival = (struct arrival){ACK_SOON, .for_channels = true};
		counter_add(&link->report.frames_received, 1);
		if (on_frame(link, frame, &reason))
			return arrival;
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
	return take_body(link, mbuf).for_channels;
}

static bool admit(struct link *link, struct rte_mbuf *mbuf, enum drop_reason *reason) {
	struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	if (link_phase(link) == LINK_CONNECTING || header->session != link->incoming.session)
		*reason = DROP_WRONG_SESSION;
	else if (
		mbuf->data_len <
		sizeof(*header) + header->size + guard_check_size(link->hub->keyring != NULL))
		*reason = DROP_TRUNCATED;
	else if (seen_check(&link->seen, header->packet) != SEEN_NOT)
		*reason = DROP_REPLAYED;
	else if (!guard_open(&link->incoming, header, link->seen.largest))
		*reason = DROP_BAD_CHECK;
	else
		return true;
	return false;
}

// Often enough that the sender's window never runs dry waiting.
static uint32_t ack_every(const struct link *link) {
	return clamp_u64(link->seen.share / SHARE_UNIT / 4, 1, ACK_EVERY_MAX);
}

bool link_receive(struct link *link, struct rte_mbuf *mbuf) {
	struct hub *hub = link->hub;
	enum drop_reason reason = DROP_MALFORMED;
	if (!admit(link, mbuf, &reason)) {
		link_count_drop(link, reason);
		rte_pktmbuf_free(mbuf);
		return false;
	}
	const struct wire_header *header = rte_pktmbuf_mtod(mbuf, struct wire_header *);
	uint64_t advance = header->packet - min_u64(header->packet, link->seen.largest);
	bool eager = header->type == WIRE_DATA_EAGER;
	if (eager) {
		hub->intake.eager_senders += link->eager_until == 0;
		link->eager_until = hub->now + EAGER_MEMORY;
	}
	// Packets lost while the link was being set up say nothing about congestion.
	if (link_phase(link) == LINK_UP)
		intake_count(&hub->intake, advance, eager);
	seen_add(&link->seen, header->packet);
	link->last_heard_at = hub->now;

	struct arrival arrival = take_body(link, mbuf);
	link->unacked += arrival.ack == ACK_SOON;
	if (arrival.ack == ACK_NEVER)
		return false;
	if (arrival.ack == ACK_NOW || advance != 1 || link->unacked >= ack_every(link))
		link_notes_by(link, hub->now);
	else
		link_notes_by(
			link, hub->now + (arrival.ack == ACK_SOON ? ACK_DELAY : CREDIT_ACK_DELAY));
	return arrival.for_channels;
}
