// Loss recovery: tracks the packets in flight, measures the round trip, and sends again what is
// lost.
//
// A packet counts as lost only when a later one has been acknowledged. A timeout only asks for an
// ack, so a peer that was descheduled for a while causes no resends.
//
// The thresholds in packets and in time are those of QUIC (RFC 9002, 6.1). Both grow with the
// reordering that the peer reports.
#include "dataplane/transport/run.h"

#define REORDERING_START 3
#define PATIENCE_MAX 4 // round trips, beyond the first
#define SAMPLE_RISE_MAX (60 * MILLISECOND)
#define TIMER_SLACK (20 * MICROSECOND)
#define PING_INTERVAL_MAX (25 * MILLISECOND)
// A frame that is lost this often while acks get through may be too large for the path.
#define SUSPICIOUS_LOSSES 8

void recovery_init(struct loss_recovery *recovery) {
	*recovery = (struct loss_recovery){
		.reordering = REORDERING_START,
		.loss_at = NEVER,
	};
	list_init(&recovery->in_flight);
}

void recovery_add(struct link *link, struct retransmittable *item, uint64_t packet) {
	struct loss_recovery *recovery = &link->recovery;
	uint64_t now = link->transport->now;
	item->packet = packet;
	item->sent_at = now;
	list_append(&recovery->in_flight, &item->node);
	recovery->asked_at = now;
	if (item->count > 1)
		recovery->runs_end = packet + item->count;
	*(item->kind == ITEM_DATA ? &recovery->frames : &recovery->control_frames) += item->count;
}

// A host that was paused gives a window of samples as long as the pause, and pacing and drains
// would then hold the link back for a like time. So the bound on a sample moves only once in a
// round trip.
static uint64_t bound_sample(struct loss_recovery *recovery, uint64_t sample, uint64_t now) {
	if (now - sample >= recovery->bounded_at) {
		recovery->sample_max = 2 * recovery->round_trip + SAMPLE_RISE_MAX;
		recovery->bounded_at = now;
	}
	return min_u64(sample, recovery->sample_max);
}

static void sample_round_trip(struct link *link, uint64_t sample) {
	struct loss_recovery *recovery = &link->recovery;
	if (recovery->round_trip == 0) {
		recovery->round_trip = sample;
		recovery->deviation = sample / 2;
	}
	const uint64_t bounded = bound_sample(recovery, sample, link->transport->now);
	uint64_t miss =
		max_u64(bounded, recovery->round_trip) - min_u64(bounded, recovery->round_trip);
	recovery->deviation = (3 * recovery->deviation + miss) / 4;
	recovery->round_trip = (7 * recovery->round_trip + bounded) / 8;
	recovery->latest_round_trip = sample;
	counter_set(&link->report.round_trip, recovery->round_trip);
	uint64_t least = counter_get(&link->report.round_trip_min);
	if (least == 0 || sample < least)
		counter_set(&link->report.round_trip_min, sample);
}

void recovery_remove(struct loss_recovery *recovery, struct retransmittable *item) {
	list_remove(&item->node);
	item->packet = 0;
	*(item->kind == ITEM_DATA ? &recovery->frames : &recovery->control_frames) -= item->count;
}

static void delivered(struct link *link, struct retransmittable *item) {
	struct loss_recovery *recovery = &link->recovery;
	recovery_remove(recovery, item);
	if (item->kind == ITEM_DATA) {
		struct frame *frame = OWNER(item, struct frame, item);
		send_stream_frame_delivered(frame);
		rte_pktmbuf_free(frame_mbuf(frame));
	} else {
		control_frame_delivered(link, item);
	}
}

static void lost(struct link *link, struct retransmittable *item) {
	recovery_remove(&link->recovery, item);
	item->losses += item->losses < UINT8_MAX;
	if (item->kind == ITEM_PROBE) {
		probe_lost(link);
	} else if (item->kind != ITEM_DATA) {
		link_queue_control(link, item, true);
	} else {
		list_append(&link->urgent, &item->node);
		link->waiting += item->count;
		cwnd_frames_lost(link, item->count);
		if (item->losses >= SUSPICIOUS_LOSSES)
			probe_start(link);
	}
}

// Declares lost the packets that later ones have overtaken by too much. Returns how many.
static uint32_t find_losses(struct link *link) {
	struct loss_recovery *recovery = &link->recovery;
	uint64_t round_trip = max_u64(recovery->round_trip, recovery->latest_round_trip);
	// The time in which the link sends as many packets as may overtake another.
	const uint64_t overtaking = round_trip * (recovery->reordering - REORDERING_START) /
		max_u64(recovery->frames, 1);
	const uint64_t patience = round_trip + max_u64(round_trip / 8, TIMER_SLACK) +
		min_u64(overtaking, PATIENCE_MAX * round_trip);
	uint32_t count = 0;
	recovery->loss_at = NEVER;
	while (!list_empty(&recovery->in_flight)) {
		struct retransmittable *oldest =
			OWNER(recovery->in_flight.next, struct retransmittable, node);
		if (oldest->packet > recovery->largest_acked)
			break;
		if (oldest->packet + oldest->count - 1 + recovery->reordering >
		            recovery->largest_acked &&
		    oldest->sent_at + patience > link->transport->now) {
			recovery->loss_at = oldest->sent_at + patience;
			break;
		}
		lost(link, oldest);
		count++;
	}
	return count;
}

// What an ack or a late ack says has arrived.
struct acked {
	const struct wire_packet_map *map;
	uint64_t map_start;
	uint32_t unbroken;
};

static bool is_acked(struct acked acked, uint64_t packet) {
	if (packet < acked.map_start)
		return packet + acked.unbroken >= acked.map_start;
	return packet <= acked.map->largest &&
		(acked.map->words[packet / 64 % ACK_WORDS] >> packet % 64 & 1);
}

// Splits the runs in flight until the ack covers either all of an item's packets or none. False if
// there is no mbuf for that.
static bool split_runs_by_ack(struct link *link, struct acked acked) {
	LIST_EACH (node, &link->recovery.in_flight) {
		const struct retransmittable *item = OWNER(node, struct retransmittable, node);
		if (item->packet > acked.map->largest || item->packet >= link->recovery.runs_end)
			break;
		for (uint32_t same = 1; same < item->count; same++) {
			if (is_acked(acked, item->packet + same) == is_acked(acked, item->packet))
				continue;
			if (run_split(link, frame_at(node), same) == NULL)
				return false;
			same = 0;
		}
	}
	return true;
}

// Returns when the newest of the packets was sent, or 0 if none gives a sample of the round trip.
static uint64_t take_acked(struct link *link, struct acked acked) {
	struct loss_recovery *recovery = &link->recovery;
	const uint64_t largest = acked.map->largest;
	uint64_t newest_sent_at = 0;
	LIST_EACH (node, &recovery->in_flight) {
		struct retransmittable *item = OWNER(node, struct retransmittable, node);
		const uint64_t packet = item->packet;
		if (packet > largest)
			break;
		if (!is_acked(acked, packet))
			continue;
		// The peer delays the ack of a credit, which would inflate the round trip. So a
		// credit gives a sample only if it is the newest packet that this ack covers.
		if (packet > recovery->largest_acked &&
		    (item->kind != ITEM_CREDIT || packet == largest))
			newest_sent_at = item->sent_at;
		delivered(link, item);
	}
	link_schedule(link);
	return newest_sent_at;
}

void recovery_take_late_ack(struct link *link, const struct wire_packet_map *map) {
	const uint32_t before = link->recovery.frames;
	const struct acked acked = {map, packet_map_start(map->largest)};
	if (split_runs_by_ack(link, acked))
		take_acked(link, acked);
	cwnd_frames_delivered(link, before - link->recovery.frames);
}

void recovery_take_ack(struct link *link, const struct wire_ack *ack) {
	struct loss_recovery *recovery = &link->recovery;
	struct ack_news news = {recovery->frames};
	const struct acked acked = {&ack->map, packet_map_start(ack->map.largest), ack->unbroken};
	if (!split_runs_by_ack(link, acked))
		return; // as if the ack had been lost
	const uint64_t newest_sent_at = take_acked(link, acked);
	news.delivered = news.in_flight - recovery->frames;
	if (newest_sent_at != 0) {
		news.round_trip = max_u64(link->transport->now - newest_sent_at, 1);
		sample_round_trip(link, news.round_trip);
	}
	if (ack->map.largest < recovery->largest_acked) {
		cwnd_frames_delivered(link, news.delivered);
		return;
	}
	recovery->reordering = REORDERING_START + ack->reordering + ack->reordering / 2;
	cwnd_take_ack(link, ack, news);
	if (ack->map.largest == recovery->largest_acked)
		return;
	recovery->largest_acked = ack->map.largest;
	// If several pings went unanswered too, the path was down, so restart from a small window.
	if (find_losses(link) > 0 && recovery->unanswered_pings > 2)
		cwnd_restart(link);
	recovery->unanswered_pings = 0;
}

void recovery_take_all_up_to(struct link *link, uint64_t packet) {
	const struct list *in_flight = &link->recovery.in_flight;
	while (!list_empty(in_flight) &&
	       OWNER(in_flight->next, struct retransmittable, node)->packet <= packet)
		delivered(link, OWNER(in_flight->next, struct retransmittable, node));
}

uint64_t recovery_poll(struct link *link) {
	struct loss_recovery *recovery = &link->recovery;
	uint64_t now = link->transport->now;
	if (now >= recovery->loss_at)
		find_losses(link);
	if (list_empty(&recovery->in_flight))
		return NEVER;
	uint64_t timeout = recovery->round_trip == 0 ? MILLISECOND
						     : recovery->round_trip +
			max_u64(2 * recovery->deviation, TIMER_SLACK) +
			ack_delay_for(link->window.long_path ? recovery->round_trip + MILLISECOND
	                                                     : 0);
	timeout =
		min_u64(timeout << min_u64(recovery->unanswered_pings, 16),
	                max_u64(PING_INTERVAL_MAX, 2 * counter_get(&link->report.round_trip_min)));
	if (now >= recovery->asked_at + timeout) {
		recovery->unanswered_pings++;
		recovery->asked_at = now;
		link->ping_due = true;
		link->control_due = now;
	}
	return min_u64(recovery->loss_at, recovery->asked_at + timeout);
}
