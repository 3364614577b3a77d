#include "dataplane/link/internal.h"

#define HEARTBEAT_MAX (100 * MILLISECOND)

int link_init(struct link *link, struct hub *hub, struct weir_error *error) {
	link->hub = hub;
	link->notes_due = NEVER;
	link->next_packet = 1;
	list_init(&link->busy_node);
	list_init(&link->urgent);
	list_init(&link->ready);
	list_init(&link->notes);
	parcel_init(&link->close, PARCEL_CLOSE);
	parcel_init(&link->probe.parcel, PARCEL_PROBE);
	flight_init(&link->flight);
	if (link->local != NULL) {
		link->report.phase = LINK_UP;
		link->report.parted = true;
		return 0;
	}
	handshake_init(link);
	if (guard_init(&link->outgoing, hub->keyring, error) < 0)
		return -1;
	return guard_init(&link->incoming, hub->keyring, error);
}

void link_free(struct link *link) {
	LIST_EACH (node, &link->flight.parcels)
		if (OWNER(node, struct parcel, node)->kind == PARCEL_FRAME)
			rte_pktmbuf_free(frame_mbuf(frame_at(node)));
	frames_free(&link->urgent);
	frames_free(&link->ready);
	guard_free(&link->outgoing);
	guard_free(&link->incoming);
}

void link_set_phase(struct link *link, enum link_phase phase) {
	link->report.phase = phase;
	bell_ring(link->hub->config.control);
}

void link_give_verdict(struct link *link, enum link_verdict verdict, uint32_t detail) {
	if (link->report.verdict != LINK_FINE)
		return;
	link->report.detail = detail;
	link->report.verdict = verdict;
	bell_ring(link->hub->config.control);
}

void link_send_frame(struct link *link, struct frame *frame, bool urgent) {
	frame->parcel.kind = PARCEL_FRAME;
	frame->parcel.losses = 0;
	link->waiting++;
	list_append(urgent ? &link->urgent : &link->ready, &frame->parcel.node);
	link_stir(link);
}

void link_send_note(struct link *link, struct parcel *note, bool urgent) {
	if (note->packet != 0 || !list_holds(&note->node)) {
		list_remove(&note->node);
		list_append(&link->notes, &note->node);
		note->packet = 0;
	}
	link_notes_by(link, link->hub->now + (urgent ? 0 : ACK_DELAY));
}

// Heartbeats, and noticing their absence.
static uint64_t poll_liveness(struct link *link) {
	const struct hub *hub = link->hub;
	counter_set(&link->report.silence, hub->now - min_u64(hub->now, link->last_heard_at));
	// Early enough that the whole job has ended when the timeout is up.
	uint64_t silent_at = link->last_heard_at + hub->config.failure_timeout / 8 * 7;
	if (hub->now >= silent_at) {
		link_give_verdict(link, LINK_SILENT, 0);
		silent_at = NEVER;
	}
	uint64_t interval = min_u64(hub->config.failure_timeout / 32, HEARTBEAT_MAX);
	if (hub->now < link->last_sent_at + interval)
		return min_u64(silent_at, link->last_sent_at + interval);
	link->notes_due = hub->now;
	return min_u64(silent_at, hub->now + interval);
}

static uint64_t poll_eagerness(struct link *link) {
	if (link->eager_until > link->hub->now)
		return link->eager_until;
	if (link->eager_until != 0)
		link->hub->intake.eager_senders--;
	link->eager_until = 0;
	return NEVER;
}

uint64_t link_poll(struct link *link) {
	if (link->local != NULL) {
		uint64_t frames_due = link_send_frames(link);
		return min_u64(frames_due, link_send_notes(link));
	}
	if (link_phase(link) == LINK_CONNECTING)
		return handshake_poll(link);

	uint64_t due = min_u64(poll_liveness(link), poll_eagerness(link));
	flight_poll(link);
	due = min_u64(due, probe_poll(link));
	due = min_u64(due, link_send_notes(link));
	due = min_u64(due, link_send_frames(link));
	// Again, for the timers of what has just been sent.
	return min_u64(due, flight_poll(link));
}
