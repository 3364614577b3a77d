// What a link has sent and not yet had acknowledged: round trips, loss and the window.
//
// A parcel counts as lost only when a later packet has been acknowledged. A timeout just asks for
// an ack, so a peer that was descheduled for a while causes no resends.
#include "dataplane/link/internal.h"
#include "dataplane/link/seen.h"

// Small, because all the senders of an incast start at once.
#define WINDOW_START 2
#define WINDOW_MEMORY (20 * MILLISECOND)
#define REORDERING_START 3
#define REORDERING_MAX 96
#define TIMER_SLACK (20 * MICROSECOND)
#define PING_INTERVAL_MAX (25 * MILLISECOND)
// A frame that is lost this often while acks get through may be too large for the path.
#define SUSPICIOUS_LOSSES 8

void flight_init(struct link_flight *flight) {
	*flight = (struct link_flight){
		.window = WINDOW_START,
		.share = WINDOW_START * SHARE_UNIT,
		.reordering = REORDERING_START,
		.loss_at = NEVER,
	};
	list_init(&flight->parcels);
}

void flight_add(struct link *link, struct parcel *parcel, uint64_t packet) {
	struct link_flight *flight = &link->flight;
	uint64_t now = link->hub->now;
	parcel->packet = packet;
	parcel->sent_at = now;
	list_append(&flight->parcels, &parcel->node);
	flight->asked_at = now;
	if (parcel->kind != PARCEL_FRAME)
		return;
	flight->frames++;
	flight->last_frame_at = now;
	if (flight->share < SHARE_UNIT)
		flight->paced_until = now + flight->round_trip * SHARE_UNIT / flight->share;
}

uint32_t flight_room(struct link *link) {
	struct link_flight *flight = &link->flight;
	uint64_t now = link->hub->now;
	if (flight->frames == 0 && now - flight->last_frame_at > WINDOW_MEMORY)
		flight->window = min_u64(flight->window, WINDOW_START);
	if (now < flight->paced_until)
		return 0;
	uint32_t share = (flight->share + flight->dither % SHARE_UNIT) / SHARE_UNIT;
	uint32_t limit = clamp_u64(share, 1, flight->window);
	return limit - min_u64(limit, flight->frames);
}

static void sample_round_trip(struct link *link, uint64_t sample) {
	struct link_flight *flight = &link->flight;
	if (flight->round_trip == 0) {
		flight->round_trip = sample;
		flight->deviation = sample / 2;
	}
	uint64_t miss = max_u64(sample, flight->round_trip) - min_u64(sample, flight->round_trip);
	flight->deviation = (3 * flight->deviation + miss) / 4;
	flight->round_trip = (7 * flight->round_trip + sample) / 8;
	flight->latest_round_trip = sample;
	counter_set(&link->report.round_trip, flight->round_trip);
	uint64_t least = counter_get(&link->report.round_trip_min);
	if (least == 0 || sample < least)
		counter_set(&link->report.round_trip_min, sample);
}

static void land(struct link_flight *flight, struct parcel *parcel) {
	list_remove(&parcel->node);
	parcel->packet = 0;
	flight->frames -= parcel->kind == PARCEL_FRAME;
}

static void delivered(struct link *link, struct parcel *parcel) {
	struct link_flight *flight = &link->flight;
	land(flight, parcel);
	if (parcel->kind == PARCEL_FRAME) {
		if (flight->window <= flight->share / SHARE_UNIT)
			flight->window++;
		struct frame *frame = OWNER(parcel, struct frame, parcel);
		on_frame_delivered(frame);
		rte_pktmbuf_free(frame_mbuf(frame));
	} else if (parcel->kind == PARCEL_PROBE) {
		probe_delivered(link);
	} else if (parcel->kind == PARCEL_CLOSE) {
		link->report.parted = true;
		bell_ring(link->hub->config.control);
	}
}

static void lost(struct link *link, struct parcel *parcel) {
	link->flight.last_lost = parcel->packet;
	land(&link->flight, parcel);
	parcel->losses += parcel->losses < UINT8_MAX;
	if (parcel->kind == PARCEL_PROBE) {
		probe_lost(link);
	} else if (parcel->kind != PARCEL_FRAME) {
		link_send_note(link, parcel, true);
	} else {
		list_append(&link->urgent, &parcel->node);
		link->waiting++;
		if (parcel->losses >= SUSPICIOUS_LOSSES)
			probe_start(link);
	}
}

// Returns how many parcels it gave up on.
static uint32_t find_losses(struct link *link) {
	struct link_flight *flight = &link->flight;
	uint64_t round_trip = max_u64(flight->round_trip, flight->latest_round_trip);
	uint64_t patience = round_trip +
		max_u64(round_trip * flight->reordering / (8 * REORDERING_START), TIMER_SLACK);
	uint32_t count = 0;
	flight->loss_at = NEVER;
	while (!list_empty(&flight->parcels)) {
		struct parcel *oldest = OWNER(flight->parcels.next, struct parcel, node);
		if (oldest->packet > flight->largest_acked)
			break;
		if (oldest->packet + flight->reordering > flight->largest_acked &&
		    oldest->sent_at + patience > link->hub->now) {
			flight->loss_at = oldest->sent_at + patience;
			break;
		}
		lost(link, oldest);
		count++;
	}
	return count;
}

void flight_take_ack(struct link *link, const struct wire_ack *ack) {
	struct link_flight *flight = &link->flight;
	if (flight->last_lost != 0 && seen_check(ack, flight->last_lost) == SEEN_ALREADY) {
		// It was only late: the path reorders more than we allowed for.
		flight->reordering = min_u64(flight->reordering * 2, REORDERING_MAX);
		flight->last_lost = 0;
	}
	uint64_t newest_sent_at = 0;
	LIST_EACH (node, &flight->parcels) {
		struct parcel *parcel = OWNER(node, struct parcel, node);
		if (parcel->packet > ack->largest)
			break;
		if (seen_check(ack, parcel->packet) != SEEN_ALREADY)
			continue;
		// The ack of a credit may have waited, unless something has just prompted it.
		if (parcel->packet > flight->largest_acked &&
		    (parcel->kind != PARCEL_CREDIT || parcel->packet == ack->largest))
			newest_sent_at = parcel->sent_at;
		delivered(link, parcel);
	}
	if (newest_sent_at != 0)
		sample_round_trip(link, max_u64(link->hub->now - newest_sent_at, 1));
	link_stir(link);
	if (ack->largest <= flight->largest_acked)
		return;
	flight->largest_acked = ack->largest;
	flight->share = clamp_u64(ack->share, 1, UINT32_MAX / 2);
	flight->dither += flight->share;
	counter_set(&link->report.window, min_u64(flight->share, flight->window * SHARE_UNIT));
	// Loss that also swallowed several pings was an outage: start again gently.
	if (find_losses(link) > 0 && flight->unanswered_pings > 2)
		flight->window = WINDOW_START;
	flight->unanswered_pings = 0;
}

uint64_t flight_poll(struct link *link) {
	struct link_flight *flight = &link->flight;
	uint64_t now = link->hub->now;
	if (now >= flight->loss_at)
		find_losses(link);
	if (list_empty(&flight->parcels))
		return NEVER;
	uint64_t timeout = flight->round_trip == 0
		? MILLISECOND
		: flight->round_trip + max_u64(2 * flight->deviation, TIMER_SLACK) + ACK_DELAY;
	timeout = min_u64(timeout << min_u64(flight->unanswered_pings, 16), PING_INTERVAL_MAX);
	if (now >= flight->asked_at + timeout) {
		flight->unanswered_pings++;
		flight->asked_at = now;
		link->ping_due = true;
		link->notes_due = now;
	}
	return min_u64(flight->loss_at, flight->asked_at + timeout);
}
