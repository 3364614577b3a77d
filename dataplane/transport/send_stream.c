#include "dataplane/base/cpu.h"
#include "dataplane/base/error.h"
#include "dataplane/transport/internal.h"

#include <stdlib.h>

#define FETCH_AHEAD 4
#define FETCH_BYTES \
	(sizeof(struct rte_mbuf) + PORT_MBUF_PRIVATE + DATAGRAM_OFFSET + WIRE_DATA_OVERHEAD + 1)
// Far more than any receiver has buffers for. It keeps the comparison of sequence numbers valid.
#define CREDITS_MAX (1 << 30)

int send_pool_init(
	struct send_pool *pool, struct transport *transport, const struct send_pool_config *config,
	struct weir_error *error) {
	*pool = (struct send_pool){
		transport, *config,
		.streams = calloc(config->stream_count + 1, sizeof(struct send_stream)),
		.cursors = calloc(config->stream_count + 1, sizeof(struct cursor)),
		.payload_max = transport_payload_max(transport)};
	list_init(&pool->opened);
	return pool->streams != NULL && pool->cursors != NULL ? 0 : error_no_memory(error);
}

void send_pool_free(struct send_pool *pool) {
	for (uint32_t i = 0; i < pool->stream_count; i++) {
		if (pool->streams[i].open != NULL)
			rte_pktmbuf_free(frame_mbuf(pool->streams[i].open));
		frames_free(&pool->streams[i].backlog);
	}
	free(pool->streams);
	free(pool->cursors);
}

void send_pool_open(struct send_pool *pool, struct link *link, uint32_t peer_stream) {
	struct transport *transport = pool->transport;
	const struct send_pool_config *config = &pool->config;
	INVARIANT(
		pool->stream_count < config->stream_count &&
		transport->send_stream_count < transport->config.send_streams);
	struct send_stream *stream = &pool->streams[pool->stream_count++];
	*stream = (struct send_stream){
		pool, link, .status.stream = peer_stream,
		.credit = {.limit = config->credits, config->limits.fill, config->limits.frames}};
	list_init(&stream->open_node);
	list_init(&stream->backlog);
	retransmittable_init(&stream->status_item, ITEM_STATUS);
	transport->send_streams[transport->send_stream_count++] = stream;
}

static uint32_t backlog_of(const struct send_stream *stream) {
	return stream->status.sealed - stream->sent;
}

static uint32_t credits_of(const struct send_stream *stream) {
	return stream->credit.limit - stream->status.returned - stream->sent;
}

static void send_status(struct send_stream *stream) {
	link_queue_control(stream->link, &stream->status_item, true);
}

static void report_progress(struct send_pool *pool) {
	pool->transport->config.callbacks->send_progress(pool);
}

void send_stream_write_status(struct retransmittable *item, struct wire_status *status) {
	struct send_stream *stream = OWNER(item, struct send_stream, status_item);
	stream->reported_sealed = stream->status.sealed;
	*status = stream->status;
}

static bool is_before_event(const struct send_stream *stream) {
	return !list_empty(&stream->backlog) &&
		frame_at(stream->backlog.next)->data->event != stream->event;
}

static void spend_credit(struct send_stream *stream) {
	struct send_pool *pool = stream->pool;
	bool was_before_event = is_before_event(stream);
	INVARIANT(credits_of(stream) <= CREDITS_MAX);
	while (backlog_of(stream) > 0 && credits_of(stream) > 0) {
		struct frame *frame = frame_at(list_pop(&stream->backlog));
		INVARIANT(frame->data->sequence == stream->sent);
		stream->sent++;
		frame->data->backlog = min_u64(backlog_of(stream), UINT8_MAX);
		stream->reported_sealed = stream->sent + frame->data->backlog;
		link_send_frame(stream->link, frame, pool->config.urgent);
	}
	// Without credit, no frame can tell the receiver of the backlog, so a status must. One is
	// sent each time the backlog has doubled.
	uint32_t reported = stream->reported_sealed - stream->sent;
	if (min_u64(backlog_of(stream), UINT8_MAX) > 2 * reported)
		send_status(stream);
	if (was_before_event && !is_before_event(stream)) {
		INVARIANT(pool->before_event > 0);
		if (--pool->before_event == 0)
			report_progress(pool);
	}
	counter_set(&stream->backlog_frames, backlog_of(stream));
	counter_set(&stream->credits, credits_of(stream));
}

void send_stream_seal(struct send_stream *stream) {
	struct send_pool *pool = stream->pool;
	struct cursor *cursor = &pool->cursors[stream - pool->streams];
	struct frame *frame = stream->open;
	if (frame == NULL)
		return;
	frame->size = cursor->at - frame_payload(frame);
	INVARIANT(frame->size <= pool->payload_max);
	frame->data->sequence = stream->status.sealed++;
	frame->data->event = stream->event;
	*cursor = (struct cursor){0};
	stream->open = NULL;
	pool->sealed++;
	counter_add(&pool->bytes, frame->size);
	list_remove(&stream->open_node);
	list_append(&stream->backlog, &frame->item.node);
	spend_credit(stream);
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
	frame->data->stream = stream->status.stream;
	frame->data->format = format;
}

bool send_pool_renew(struct send_pool *pool, uint32_t index, uint32_t format, uint32_t size) {
	struct send_stream *stream = &pool->streams[index];
	const struct transport *transport = pool->transport;
	send_stream_seal(stream);
	struct rte_mbuf *mbuf = NULL;
	if (backlog_of(stream) >= stream->credit.backlog_max ||
	    (stream->held > 0 && pool->shared >= pool->config.shared_max) ||
	    (mbuf = rte_pktmbuf_alloc(transport->config.pool)) == NULL) {
		pool->refused = stream;
		return false;
	}
	fetch_coming_frame(transport->config.pool);
	pool->shared += stream->held++ > 0;
	counter_add(&pool->frames_held, 1);
	open_frame(stream, mbuf, format);
	stream->opened_at = transport->now;
	list_append(&pool->opened, &stream->open_node);
	uint32_t room = clamp_u64(stream->credit.fill, size, pool->payload_max);
	uint8_t *payload = frame_payload(stream->open);
	pool->cursors[index] = (struct cursor){payload, payload + room};
	return true;
}

struct rte_mbuf *send_pool_trade(
	struct send_pool *pool, uint32_t index, struct rte_mbuf *full, uint32_t format,
	uint32_t size) {
	struct send_stream *stream = &pool->streams[index];
	if (!send_pool_renew(pool, index, format, size))
		return NULL;
	struct rte_mbuf *empty = frame_mbuf(stream->open);
	open_frame(stream, full, format);
	pool->cursors[index].at = mbuf_payload(full) + size;
	send_stream_seal(stream);
	return empty;
}

void send_stream_frame_delivered(struct frame *frame) {
	struct send_stream *stream = frame->sender;
	struct send_pool *pool = stream->pool;
	INVARIANT(stream->held > backlog_of(stream));
	pool->shared -= --stream->held > 0;
	counter_add(&pool->frames_held, -1);
	if (pool->refused != NULL)
		report_progress(pool);
}

bool send_stream_take_credit(struct link *link, const struct wire_credit *credit, uint64_t packet) {
	const struct transport *transport = link->transport;
	if (credit->stream >= transport->send_stream_count || credit->backlog_max == 0)
		return false;
	struct send_stream *stream = transport->send_streams[credit->stream];
	uint32_t limit = sequence_max(credit->limit, stream->credit.limit);
	if (stream->link != link || limit - stream->status.returned - stream->sent > CREDITS_MAX)
		return false;
	if (packet < stream->credit_packet)
		return true;
	bool recalled = credit->recalls != stream->credit.recalls;
	stream->credit_packet = packet;
	stream->credit = *credit;
	stream->credit.limit = limit;
	spend_credit(stream);
	if (recalled && credits_of(stream) > 0) {
		// The receiver will answer by granting only its exclusive buffers again.
		stream->status.returned += credits_of(stream);
		send_status(stream);
	}
	if (stream->pool->refused == stream)
		report_progress(stream->pool);
	return true;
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
		if (backlog_of(stream) == 0) {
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
		pool->streams[i].status.finished = true;
		send_status(&pool->streams[i]);
	}
}

bool send_pool_awaits_network(const struct send_pool *pool) {
	const struct send_stream *stream = pool->refused;
	const struct link *link = stream->link;
	uint32_t undelivered = stream->held - backlog_of(stream);
	return link->local == NULL && (undelivered > 1 || !list_empty(&link->ready));
}

void send_stream_count_wait(struct send_stream *stream, bool for_network, uint64_t time) {
	counter_add(for_network ? &stream->network_wait : &stream->credit_wait, time);
	counter_add(&stream->link->report.waited, time);
}

void send_pool_announce(struct send_pool *pool, uint32_t event, uint8_t kind) {
	for (struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		INVARIANT(event >= stream->status.event);
		stream->status.event = event;
		stream->status.event_kind = kind;
		send_status(stream);
	}
}

void send_pool_event(struct send_pool *pool, uint32_t event, uint8_t kind) {
	send_pool_seal_all(pool);
	pool->before_event = 0;
	for (struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		INVARIANT(event > stream->event);
		stream->status.event_position = stream->status.sealed;
		stream->event = event;
		pool->before_event += is_before_event(stream);
	}
	send_pool_announce(pool, event, kind);
}

void send_pool_overtake(struct send_pool *pool, uint8_t kind) {
	pool->before_event = 0;
	for (struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		if (is_before_event(stream))
			stream->status.event_position = stream->sent;
		LIST_EACH (node, &stream->backlog) {
			struct frame *frame = frame_at(node);
			if (frame->data->event == stream->event)
				break;
			frame->data->event = stream->event;
			pool->transport->config.callbacks->frame_overtaken(stream, frame);
		}
		stream->status.event_kind = kind;
		send_status(stream);
	}
}

void send_pool_audit(const struct send_pool *pool) {
	uint32_t shared = 0;
	uint32_t held = 0;
	uint32_t before_event = 0;
	for (const struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		INVARIANT(list_length(&stream->backlog) == backlog_of(stream));
		INVARIANT(stream->held >= backlog_of(stream) + (stream->open != NULL));
		shared += stream->held - (stream->held > 0);
		held += stream->held;
		before_event += is_before_event(stream);
	}
	INVARIANT(shared == pool->shared && shared <= pool->config.shared_max);
	INVARIANT(held == counter_get(&pool->frames_held) && before_event == pool->before_event);
}
