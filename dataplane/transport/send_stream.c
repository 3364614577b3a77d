// Fills a stream's frames, and spends its credit on them.
#include "dataplane/base/cpu.h"
#include "dataplane/transport/shared_link.h"

#define FETCH_AHEAD 4
#define FETCH_BYTES \
	(sizeof(struct rte_mbuf) + PORT_MBUF_PRIVATE + DATAGRAM_OFFSET + WIRE_DATA_OVERHEAD + 1)
// Far more than any receiver has buffers for. It keeps the comparison of sequence numbers valid.
#define CREDITS_MAX (1 << 30)

void send_pool_init(
	struct send_pool *pool, struct transport *transport, const struct send_pool_config *config,
	struct send_stream *streams, struct cursor *cursors) {
	*pool = (struct send_pool){
		transport, *config, streams, cursors,
		.payload_max = transport_payload_max(transport)};
	list_init(&pool->opened);
}

void send_pool_free(struct send_pool *pool) {
	for (uint32_t i = 0; i < pool->stream_count; i++) {
		send_stream_drop_open(&pool->streams[i]);
		frames_free(&pool->streams[i].backlog);
	}
}

void send_stream_queue_status(struct send_stream *stream) {
	if (stream->opened && stream->link != NULL && !stream->credit.released)
		link_queue_control(stream->link, &stream->status_item, true);
}

static void report_progress(struct send_pool *pool) {
	pool->transport->config.callbacks->send_progress(pool);
}

void send_stream_forget_frames(struct send_stream *stream, uint32_t count) {
	struct send_pool *pool = stream->pool;
	INVARIANT(count <= stream->held);
	stream->held -= count;
	pool->shared -= count - (count > 0 && stream->held == 0);
	pool->transport->frames_held -= count;
	counter_add(&pool->frames_held, -(uint64_t)count);
}

// Until it has heard from its receiver, a stream without credit may use its link's starters.
static bool take_starter(struct send_stream *stream) {
	struct link_outbound *outbound = &stream->link->outbound;
	if (stream->credit_packet != 0 || outbound->starters_used == outbound->credit.starters ||
	    stream->status.starters >= min_u64(stream->credit.backlog_max, UINT8_MAX))
		return false;
	outbound->starters_used++;
	stream->status.starters++;
	return true;
}

void send_stream_spend_credit(struct send_stream *stream) {
	struct send_pool *pool = stream->pool;
	bool was_before_event = send_stream_is_before_event(stream);
	INVARIANT(send_stream_credits(stream) <= CREDITS_MAX);
	while (send_stream_backlog(stream) > 0 && stream->opened &&
	       (send_stream_credits(stream) > 0 || take_starter(stream))) {
		struct frame *frame = frame_at(list_pop(&stream->backlog));
		INVARIANT(frame->data->sequence == stream->sent);
		stream->sent++;
		frame->data->stream = stream->entry.id;
		frame->data->starters = stream->status.starters;
		frame->data->backlog = min_u64(send_stream_backlog(stream), UINT8_MAX);
		stream->reported_sealed = stream->sent + frame->data->backlog;
		link_send_frame(stream->link, frame, pool->config.urgent);
	}
	// Without credit, no frame can tell the receiver of the backlog, so a status must. One is
	// sent each time the backlog has doubled.
	uint32_t reported = stream->reported_sealed - stream->sent;
	if (min_u64(send_stream_backlog(stream), UINT8_MAX) > 2 * reported)
		send_stream_queue_status(stream);
	if (was_before_event && !send_stream_is_before_event(stream)) {
		INVARIANT(pool->before_event > 0);
		if (--pool->before_event == 0)
			report_progress(pool);
	}
	counter_set(&stream->backlog_frames, send_stream_backlog(stream));
	counter_set(&stream->credits, send_stream_credits(stream));
}

void send_stream_seal(struct send_stream *stream) {
	struct send_pool *pool = stream->pool;
	struct cursor *cursor = &pool->cursors[stream - pool->streams];
	struct frame *frame = stream->open;
	if (frame == NULL)
		return;
	frame->size = cursor->at - frame_payload(frame);
	INVARIANT(
		frame->size <=
		(RTE_MBUF_HAS_EXTBUF(frame_mbuf(frame)) ? SHARED_FRAME_MAX : pool->payload_max));
	if (frame->size == 0) {
		send_stream_drop_open(stream);
		return;
	}
	frame->data->sequence = stream->status.sealed++;
	frame->data->event = stream->event;
	stream->status.wanted -= stream->status.wanted > 0;
	*cursor = (struct cursor){0};
	stream->open = NULL;
	pool->sealed++;
	counter_add(&pool->bytes, frame->size);
	list_remove(&stream->open_node);
	list_append(&stream->backlog, &frame->item.node);
	send_stream_spend_credit(stream);
}

// Small frames are opened so quickly that cache misses on their mbufs would dominate. So prefetch
// the mbuf that the mempool's cache will hand out a few allocations from now.
static void fetch_coming_frame(struct rte_mempool *mempool) {
	const struct rte_mempool_cache *cache = rte_mempool_default_cache(mempool, rte_lcore_id());
	if (cache == NULL || cache->len < FETCH_AHEAD)
		return;
	const char *mbuf = cache->objs[cache->len - FETCH_AHEAD];
	for (size_t at = 0; at < FETCH_BYTES; at += RTE_CACHE_LINE_SIZE)
		cpu_fetch_to_write(mbuf + at);
}

static void open_frame(struct send_stream *stream, struct rte_mbuf *mbuf, uint32_t format) {
	struct frame *frame = stream->open = frame_of(mbuf);
	frame->sender = stream;
	frame->data = (struct wire_data *)(datagram_header(mbuf) + 1);
	frame->data->reserved = 0;
	frame->data->format = format;
}

// Seals the stream's frame, and opens one that has no room yet.
static bool replace_frame(struct send_stream *stream, uint32_t format) {
	struct send_pool *pool = stream->pool;
	struct transport *transport = pool->transport;
	send_stream_seal(stream);
	struct rte_mbuf *mbuf = NULL;
	if (send_stream_backlog(stream) >= stream->credit.backlog_max ||
	    (stream->held > 0 && pool->shared >= pool->config.shared_max) ||
	    (mbuf = rte_pktmbuf_alloc(transport->config.pool)) == NULL) {
		pool->refused = stream;
		return false;
	}
	fetch_coming_frame(transport->config.pool);
	pool->shared += stream->held++ > 0;
	transport->frames_held++;
	counter_add(&pool->frames_held, 1);
	open_frame(stream, mbuf, format);
	stream->opened_at = transport->now;
	list_append(&pool->opened, &stream->open_node);
	return true;
}

bool send_pool_renew(struct send_pool *pool, uint32_t index, uint32_t format, uint32_t size) {
	struct send_stream *stream = &pool->streams[index];
	if (!replace_frame(stream, format))
		return false;
	const uint32_t wanted = clamp_u64(stream->credit.fill, size, SHARED_FRAME_MAX);
	uint32_t room = min_u64(wanted, pool->payload_max);
	if (stream->link->shared.sender != NULL)
		room = max_u64(
			room, shared_sender_provide(stream->link, stream->open, wanted, room));
	uint8_t *payload = frame_payload(stream->open);
	pool->cursors[index] = (struct cursor){payload, payload + room};
	return true;
}

struct rte_mbuf *send_pool_trade(
	struct send_pool *pool, uint32_t index, struct rte_mbuf *full, uint32_t format,
	uint32_t size) {
	struct send_stream *stream = &pool->streams[index];
	if (!replace_frame(stream, format))
		return NULL;
	struct rte_mbuf *empty = frame_mbuf(stream->open);
	open_frame(stream, full, format);
	pool->cursors[index].at = mbuf_payload(full) + size;
	send_stream_seal(stream);
	return empty;
}

void send_stream_drop_open(struct send_stream *stream) {
	if (stream->open == NULL)
		return;
	rte_pktmbuf_free(frame_mbuf(stream->open));
	stream->open = NULL;
	stream->pool->cursors[stream - stream->pool->streams] = (struct cursor){0};
	list_remove(&stream->open_node);
	send_stream_forget_frames(stream, 1);
}

void send_stream_frame_delivered(struct frame *frame) {
	struct send_stream *stream = frame->sender;
	INVARIANT(stream->held > send_stream_backlog(stream));
	send_stream_forget_frames(stream, 1);
	if (stream->status.end != STREAM_WRITING)
		send_stream_check_end(stream);
	if (stream->pool->refused != NULL)
		report_progress(stream->pool);
}

enum frame_result
send_stream_take_credit(struct link *link, const struct wire_credit *credit, uint64_t packet) {
	struct id_entry *entry = id_table_find(&link->outbound.streams, credit->stream);
	if (entry == NULL)
		return credit->stream < link->outbound.opened ? FRAME_TAKEN : FRAME_MALFORMED;
	struct send_stream *stream = OWNER(entry, struct send_stream, entry);
	if (packet < stream->credit_packet || stream->credit.released)
		return FRAME_TAKEN;
	if (credit->closed != STREAM_READING || credit->released)
		return send_stream_take_close(stream, credit, packet);
	const uint32_t limit = sequence_max(credit->limit, stream->credit.limit);
	if (credit->backlog_max == 0 || stream->credit.closed != STREAM_READING ||
	    limit + stream->status.starters - stream->status.returned - stream->sent > CREDITS_MAX)
		return FRAME_MALFORMED;
	const bool recalled = credit->recalls != stream->credit.recalls;
	const bool event_taken = stream->status.event_size > 0 &&
		credit->event_taken == (uint8_t)stream->status.event;
	stream->announced = true;
	stream->credit_packet = packet;
	stream->credit = *credit;
	stream->credit.limit = limit;
	send_stream_spend_credit(stream);
	if (recalled && send_stream_credits(stream) > 0) {
		// The receiver will answer by granting only its exclusive buffers again.
		stream->status.returned += send_stream_credits(stream);
		stream->status.wanted = 0;
		send_stream_queue_status(stream);
	}
	if (event_taken)
		stream->status.event_size = 0;
	if (stream->pool->refused == stream || event_taken)
		report_progress(stream->pool);
	return FRAME_TAKEN;
}

void send_stream_want(struct send_stream *stream, uint8_t frames) {
	if (stream->status.wanted > 0)
		return;
	stream->status.wanted = frames;
	send_stream_queue_status(stream);
}

void send_pool_seal_all(struct send_pool *pool) {
	LIST_EACH (node, &pool->opened)
		send_stream_seal(OWNER(node, struct send_stream, open_node));
}

uint64_t send_pool_flush(struct send_pool *pool, uint64_t now) {
	while (!list_empty(&pool->opened)) {
		struct send_stream *stream =
			OWNER(pool->opened.next, struct send_stream, open_node);
		if (stream->opened_at + pool->config.flush_timeout > now)
			return stream->opened_at + pool->config.flush_timeout;
		if (send_stream_backlog(stream) == 0) {
			send_stream_seal(stream);
			continue;
		}
		// The frame would only wait behind the backlog, so it stays open and fills further.
		stream->opened_at = now;
		list_remove(&stream->open_node);
		list_append(&pool->opened, &stream->open_node);
	}
	return NEVER;
}

void send_pool_finish(struct send_pool *pool) {
	send_pool_seal_all(pool);
	for (uint32_t i = 0; i < pool->stream_count; i++) {
		pool->streams[i].status.end = STREAM_FINISHED;
		pool->streams[i].status.wanted = 0;
		send_stream_queue_status(&pool->streams[i]);
	}
}

bool send_pool_awaits_network(const struct send_pool *pool) {
	const struct send_stream *stream = pool->refused;
	const struct link *link = stream->link;
	uint32_t undelivered = stream->held - send_stream_backlog(stream);
	return link->local == NULL && link->shared.sender == NULL &&
		(undelivered > 1 || !list_empty(&link->ready));
}

void send_stream_count_wait(struct send_stream *stream, bool for_network, uint64_t time) {
	counter_add(for_network ? &stream->network_wait : &stream->credit_wait, time);
	counter_add(&stream->link->report.waited, time);
}

void send_pool_audit(const struct send_pool *pool) {
	uint32_t shared = 0;
	uint32_t held = 0;
	uint32_t before_event = 0;
	for (const struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		INVARIANT(list_length(&stream->backlog) == send_stream_backlog(stream));
		INVARIANT(stream->held >= send_stream_backlog(stream) + (stream->open != NULL));
		shared += stream->held - (stream->held > 0);
		held += stream->held;
		before_event += send_stream_is_before_event(stream);
	}
	INVARIANT(shared == pool->shared && shared <= pool->config.shared_max);
	INVARIANT(held == counter_get(&pool->frames_held) && before_event == pool->before_event);
}
