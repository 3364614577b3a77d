#include "control/lab/raw/tester.h"

#include <rte_mbuf.h>

// After a stall, the generator makes up for at most this much time: a longer burst would itself
// cause loss.
#define CATCH_UP MILLISECOND
#define QUIET_READ_INTERVAL (100 * MICROSECOND)
#define FLOW_RUN 8 // frames in a row from one flow

bool raw_slot_put(struct raw_slot *slot, const void *message) {
	if (slot->full)
		return false;
	memcpy(&slot->message, message, sizeof(slot->message));
	slot->full = true;
	return true;
}

bool raw_slot_take(struct raw_slot *slot, void *message) {
	if (!slot->full)
		return false;
	memcpy(message, &slot->message, sizeof(slot->message));
	slot->full = false;
	return true;
}

static void take_order(struct tester *tester, uint64_t now) {
	tester->order = *tester->next_order;
	tester->start = now;
	tester->last_spent = NULL;
	tester->skipped = 0;
	tester->next_size = 0;
	memset(&tester->counters, 0, sizeof(tester->counters));
	memset(tester->streams, 0, tester->stream_count * sizeof(*tester->streams));
	tester->sending = tester->order.duration > 0;
	tester->next_order = NULL;
}

static void send_message(struct tester *tester, uint64_t now) {
	struct rte_mbuf *frame = rte_pktmbuf_alloc(tester->pool);
	if (frame == NULL)
		return;
	raw_slot_take(&tester->outbox, rte_pktmbuf_mtod(frame, void *));
	frame->pkt_len = frame->data_len = sizeof(struct raw_message);
	tester->port->ops->send(tester->port, &tester->route, &frame, 1, now);
}

// Returns whether the frame belongs to this trial and is not a duplicate. Puts a message in the
// inbox.
static bool count_frame(struct tester *tester, const struct rte_mbuf *frame) {
	const struct raw_header *header = rte_pktmbuf_mtod(frame, const struct raw_header *);
	if (unlikely(frame->data_len < sizeof(*header)))
		return false;
	if (unlikely(header->kind != RAW_DATA)) {
		if ((header->kind == RAW_REQUEST || header->kind == RAW_REPLY) &&
		    frame->data_len >= sizeof(struct raw_message))
			raw_slot_put(&tester->inbox, header);
		return false;
	}
	if (unlikely(
		    header->trial != tester->order.trial || header->stream >= tester->stream_count))
		return false;
	const enum raw_count kind =
		raw_stream_add(&tester->streams[header->stream], header->number);
	if (unlikely(kind != RAW_RECEIVED))
		counter_add(&tester->counters.counts[kind], 1);
	return kind != RAW_DUPLICATES;
}

static void
send_frames(struct tester *tester, struct rte_mbuf **frames, uint16_t count, uint64_t now) {
	struct port_route route = tester->route;
	const uint32_t flows = tester->order.flows;
	for (uint16_t at = 0, run = flows > 1 ? FLOW_RUN : count; at < count; at += run) {
		if (flows > 1)
			route.source_udp = RAW_FIRST_FLOW_PORT + tester->flow++ % flows;
		tester->port->ops->send(
			tester->port, &route, frames + at, min_u64(run, count - at), now);
	}
}

static void receive(struct tester *tester, uint64_t now) {
	struct raw_counters *counters = &tester->counters;
	struct rte_mbuf *frames[PORT_BURST], *spent[PORT_BURST];
	const bool reflects = tester->order.reflects;
	// A reflector that cannot send leaves frames in the device, which counts any that it loses.
	if (reflects && tester->port->ops->room(tester->port) < PORT_BURST)
		return;
	const uint16_t count = tester->port->ops->receive(tester->port, frames, now);
	uint16_t counted = 0, kept = 0;
	uint64_t bytes = 0;
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const bool fresh = count_frame(tester, frame);
		counted += fresh;
		bytes += fresh ? frame->data_len : 0;
		if (fresh && reflects)
			frames[kept++] = frame;
		else
			spent[i - kept] = frame;
	}
	rte_pktmbuf_free_bulk(spent, count - kept);
	if (counted == 0)
		return;
	if (kept > 0)
		send_frames(tester, frames, kept, now);
	if (counter_get(&counters->first_arrival) == 0)
		counter_set(&counters->first_arrival, now);
	counter_set(&counters->last_arrival, now);
	counter_add(&counters->counts[RAW_REFLECTED], kept);
	counter_add(&counters->counts[RAW_RECEIVED_BYTES], bytes);
	counter_add(&counters->counts[RAW_RECEIVED], counted);
}

static uint16_t frames_due(struct tester *tester, uint64_t elapsed) {
	const double rate = tester->order.rate / SECOND;
	if (rate == 0)
		return PORT_BURST;
	double owed = 1 + rate * (double)elapsed - tester->skipped -
		(double)counter_get(&tester->counters.counts[RAW_SENT]);
	const double most = 2 + rate * CATCH_UP;
	if (owed > most) {
		tester->skipped += owed - most;
		owed = most;
	}
	return owed < PORT_BURST ? (uint16_t)owed : PORT_BURST;
}

// Only the header is written: the rest of a frame is whatever its buffer last carried on this port.
static void make_frames(struct tester *tester, struct rte_mbuf **frames, uint16_t count) {
	const struct raw_order *order = &tester->order;
	const uint32_t size_count = order->size_count;
	struct raw_header header = {
		counter_get(&tester->counters.counts[RAW_SENT]), order->trial, RAW_DATA,
		tester->index};
	uint32_t next_size = tester->next_size;
	uint64_t bytes = 0;
	for (uint16_t i = 0; i < count; i++, header.number++) {
		struct rte_mbuf *frame = frames[i];
		const uint16_t size = order->sizes[next_size];
		next_size = next_size + 1 < size_count ? next_size + 1 : 0;
		*rte_pktmbuf_mtod(frame, struct raw_header *) = header;
		frame->pkt_len = frame->data_len = size;
		bytes += size;
	}
	tester->next_size = next_size;
	counter_add(&tester->counters.counts[RAW_SENT_BYTES], bytes);
	counter_add(&tester->counters.counts[RAW_SENT], count);
}

static void generate(struct tester *tester, uint64_t now) {
	struct raw_counters *counters = &tester->counters;
	const uint64_t elapsed = now - tester->start;
	if (tester->last_spent != NULL)
		counter_add(tester->last_spent, now - tester->last_step);
	tester->last_spent = NULL;
	tester->last_step = now;
	counter_set(&counters->send_time, elapsed);
	if (elapsed >= tester->order.duration) {
		tester->sending = false;
		return;
	}
	const uint16_t due = frames_due(tester, elapsed);
	if (due == 0)
		return;
	struct rte_mbuf *frames[PORT_BURST];
	const uint16_t count = min_u64(due, tester->port->ops->room(tester->port));
	tester->last_spent = &counters->counts[RAW_BLOCKED_TIME];
	if (count == 0 || rte_pktmbuf_alloc_bulk(tester->pool, frames, count) != 0)
		return;
	tester->last_spent = &counters->counts[RAW_BUSY_TIME];
	make_frames(tester, frames, count);
	send_frames(tester, frames, count, now);
}

void tester_step(struct tester *tester, uint64_t now) {
	if (unlikely(tester->next_order != NULL))
		take_order(tester, now);
	const bool sending = tester->sending;
	if (!sending || tester->order.expects_frames || now >= tester->read_at) {
		receive(tester, now);
		tester->read_at = now + QUIET_READ_INTERVAL;
	}
	if (sending)
		generate(tester, now);
	if (unlikely(tester->outbox.full) && tester->port->ops->room(tester->port) > 0)
		send_message(tester, now);
	tester->port->ops->flush(tester->port, now);
}
