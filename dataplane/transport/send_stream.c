// Fills a stream's frames, and spends its credit on them.
#include "dataplane/base/cpu.h"
#include "dataplane/transport/run.h"
#include "dataplane/transport/shared_link.h"

#define FETCH_AHEAD 4
#define FETCH_BYTES \
	(sizeof(struct rte_mbuf) + PORT_MBUF_PRIVATE + DATAGRAM_OFFSET + WIRE_DATA_OVERHEAD + 1)
// Far more than any receiver has buffers for. It keeps the comparison of sequence numbers valid.
#define CREDITS_MAX (1 << 30)
// A stream needs room for this many runs: one that is being filled, one on its way, and one that is
// being read.
#define RUNS_IN_WINDOW 3
// The sizes for which cpu_claim pays: it is slow to start, and more would not stay in the cache.
#define CLAIM_MIN (2 * KIB)
#define CLAIM_MAX (256 * KIB)
#define CLAIMS_MAX (4 * MIB) // for all of a pool's open frames

void send_pool_init(
	struct send_pool *pool, struct transport *transport, const struct send_pool_config *config,
	struct send_stream *streams, struct cursor *cursors) {
	*pool = (struct send_pool){
		transport,
		*config,
		streams,
		cursors,
		.payload_max = transport_payload_max(transport),
		.run_max = config->shared_max / max_u64(config->stream_count, 1) / RUNS_IN_WINDOW};
	list_init(&pool->opened);
}

void send_pool_fit_links(struct send_pool *pool) {
	const struct transport_config *config = &pool->transport->config;
	uint64_t size = config->datagram_max;
	for (uint32_t i = 0; i < pool->stream_count; i++)
		size = min_u64(size, counter_get(&pool->streams[i].link->report.datagram_max));
	pool->payload_max = frame_payload_max(size, config->key != NULL);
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
	if (pool->borrowed > 0)
		send_pool_count_borrowed(pool);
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

// Without credit, no frame can tell the receiver of the backlog, so a status must. One is sent each
// time the backlog has doubled. A stream that has all the buffers that debloating allows would gain
// nothing by it, and waits while its frames are on their way: their credit usually comes back
// first.
static void report_backlog(struct send_stream *stream) {
	const uint32_t backlog = send_stream_backlog(stream);
	if (min_u64(backlog, UINT8_MAX) > 2 * (stream->reported_sealed - stream->sent) &&
	    (stream->credit.buffers < stream->credit.backlog_max ||
	     stream->held == backlog + send_stream_open_frames(stream)))
		send_stream_queue_status(stream);
}

static inline void send_with_credit(struct send_stream *stream, struct frame *frame) {
	struct wire_data *data = frame->data;
	const uint32_t count = frame_count(frame);
	INVARIANT(data->sequence == stream->sent && count <= send_stream_credits(stream));
	const uint32_t sent = stream->sent += count;
	const uint32_t backlog = min_u64(send_stream_backlog(stream), UINT8_MAX);
	stream->reported_sealed = sent + backlog;
	data->stream = stream->entry.id;
	data->starters = stream->status.starters;
	data->backlog = backlog;
	link_send_frame(stream->link, frame, stream->pool->config.urgent);
}

void send_stream_spend_credit(struct send_stream *stream) {
	struct send_pool *pool = stream->pool;
	bool was_before_event = send_stream_is_before_event(stream);
	INVARIANT(send_stream_credits(stream) <= CREDITS_MAX);
	while (send_stream_backlog(stream) > 0 && stream->opened &&
	       (send_stream_credits(stream) > 0 || take_starter(stream)))
		send_with_credit(stream, frame_at(list_pop(&stream->backlog)));
	report_backlog(stream);
	if (was_before_event && !send_stream_is_before_event(stream)) {
		INVARIANT(pool->before_event > 0);
		if (--pool->before_event == 0)
			report_progress(pool);
	}
	counter_set(&stream->backlog_frames, send_stream_backlog(stream));
	counter_set(&stream->credits, send_stream_credits(stream));
}

static void drop_empty_parts(struct send_stream *stream, struct frame *run) {
	const uint32_t last = (run->size - 1) / run->data->part_size;
	send_stream_forget_frames(stream, run->data->last_part - last);
	run->data->last_part = last;
	run->data->part_size *= last > 0;
}

static inline void seal(struct send_pool *pool, struct send_stream *stream, struct cursor *cursor) {
	struct frame *frame = stream->open;
	if (frame == NULL)
		return;
	frame->size = cursor->at - frame_payload(frame);
	INVARIANT(
		frame->size <=
		(frame->external ? SHARED_FRAME_MAX
	                         : frame_count(frame) * transport_payload_max(pool->transport)));
	// A flush may come between the loss of the link and the application's hearing of it.
	if (frame->size == 0 || stream->link == NULL || stream->status.end == STREAM_CANCELLED) {
		send_stream_drop_open(stream);
		return;
	}
	if (frame->in_run_buffer)
		drop_empty_parts(stream, frame);
	const uint32_t count = frame_count(frame);
	frame->data->sequence = stream->status.sealed;
	frame->data->event = stream->event;
	stream->status.sealed += count;
	stream->status.wanted -= min_u64(stream->status.wanted, count);
	stream->last_size = frame->size;
	*cursor = (struct cursor){0};
	stream->open = NULL;
	pool->sealed++;
	counter_add(&pool->bytes, frame->size);
	list_remove(&stream->open_node);
	if (send_stream_backlog(stream) == count && count <= send_stream_credits(stream)) {
		send_with_credit(stream, frame);
		counter_set(&stream->credits, send_stream_credits(stream));
		return;
	}
	list_append(&stream->backlog, &frame->item.node);
	send_stream_spend_credit(stream);
}

void send_stream_seal(struct send_stream *stream) {
	struct send_pool *pool = stream->pool;
	seal(pool, stream, &pool->cursors[stream - pool->streams]);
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
	struct frame *frame = stream->open = frame_init(mbuf, datagram_header(mbuf) + 1);
	frame->sender = stream;
	*frame->data = (struct wire_data){.format = format};
}

static void hold_open_frames(struct send_stream *stream, uint32_t count) {
	struct send_pool *pool = stream->pool;
	pool->shared += count - (stream->held == 0);
	if (pool->shared > pool->config.shared_max)
		send_pool_count_borrowed(pool);
	stream->held += count;
	pool->transport->frames_held += count;
	counter_add(&pool->frames_held, count);
	stream->opened_at = pool->transport->now;
	stream->deferred = 0;
	list_append(&pool->opened, &stream->open_node);
}

// How many more frames the stream may hold.
static uint32_t pool_room(const struct send_stream *stream) {
	const struct send_pool *pool = stream->pool;
	const uint32_t own =
		pool->config.shared_max + pool->borrowed - pool->shared + (stream->held == 0);
	return own < PORT_BATCH_MAX ? own + send_stream_borrowable(stream) : own;
}

// NULL if the stream may not hold another frame, or the mempool is empty.
static struct rte_mbuf *allocate_single_frame(const struct send_stream *stream) {
	return send_stream_backlog(stream) < stream->credit.backlog_max && pool_room(stream) > 0
		? rte_pktmbuf_alloc(stream->pool->transport->config.pool)
		: NULL;
}

// For a stream without an open frame: opens one that has no room yet.
static bool open_single_frame(struct send_stream *stream, uint32_t format) {
	struct rte_mbuf *mbuf = allocate_single_frame(stream);
	if (mbuf == NULL)
		return false;
	fetch_coming_frame(mbuf->pool);
	open_frame(stream, mbuf, format);
	hold_open_frames(stream, 1);
	return true;
}

static bool open_run(struct send_stream *stream, uint32_t format, uint32_t count) {
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(stream->pool->transport->config.run_pool);
	if (mbuf == NULL)
		return false;
	open_frame(stream, mbuf, format);
	stream->open->in_run_buffer = true;
	stream->open->data->last_part = count - 1;
	stream->open->data->part_size = link_payload_max(stream->link);
	hold_open_frames(stream, count);
	return true;
}

bool send_stream_may_run(const struct send_stream *stream) {
	return stream->credit.buffers >= 2 * RUNS_IN_WINDOW;
}

bool send_stream_exceeds_window(const struct send_stream *stream) {
	const struct link *link = stream->link;
	return link != NULL && link->held_back &&
		stream->held - send_stream_open_frames(stream) > link->window.frames;
}

// How many frames to open together; 0 if the stream is to wait. A run may be twice as long as the
// one before, so a stream that is flushed often holds little credit in open runs.
static uint32_t plan_run(struct send_stream *stream, uint32_t size) {
	const struct send_pool *pool = stream->pool;
	const uint32_t part = link_payload_max(stream->link);
	const uint32_t bytes = max_u64(size, min_u64(stream->credit.fill, 2 * stream->last_size));
	const uint32_t most =
		bytes <= part ? 1 : min_u64(pool->run_max, run_parts_max(stream->link, part));
	if (most < 2)
		return 1;
	const uint32_t ideal = min_u64((bytes - 1) / part + 1, most);
	// Without a backlog, only `wanted` tells the receiver that the stream could use more
	// buffers.
	const uint32_t buffers = stream->credit.buffers, credits = send_stream_credits(stream);
	if (buffers < RUNS_IN_WINDOW * ideal || credits == 0)
		send_stream_want(stream, max_u64((RUNS_IN_WINDOW + 1) * ideal, 2 * buffers));
	if (!send_stream_may_run(stream))
		return 1;
	// Credit returns in small steps, and every short run ends in a partly filled packet. So a
	// stream that is not short of frames to send waits for a whole run.
	const uint32_t whole = min_u64(ideal, buffers / RUNS_IN_WINDOW);
	const uint32_t possible = min_u64(whole, min_u64(credits, pool_room(stream)));
	return possible < whole && send_stream_exceeds_window(stream) ? 0 : possible;
}

// Whether the receiver reads the link's frames where they were written. A buffer that comes back is
// then in that core's cache.
static bool is_read_by_another_core(const struct link *link) {
	return link->shared.sender != NULL ||
		(link->local != NULL && link->local != link->transport);
}

bool send_pool_renew(struct send_pool *pool, uint32_t index, uint32_t format, uint32_t size) {
	struct send_stream *stream = &pool->streams[index];
	seal(pool, stream, &pool->cursors[index]);
	const uint32_t count = plan_run(stream, size);
	const uint32_t wanted = clamp_u64(stream->credit.fill, size, SHARED_FRAME_MAX);
	// If the path has narrowed, the least that is promised may be more than a packet holds.
	const uint32_t least = min_u64(size, pool->payload_max),
		       part = link_payload_max(stream->link);
	uint32_t room = max_u64(least, min_u64(wanted, part));
	if (count > 1 && count * part >= least && open_run(stream, format, count)) {
		// Whole parts, so that the last packet is full too.
		room = min_u64(max_u64(size, max_u64(wanted / part, 1) * part), count * part);
	} else if (count == 0 || !open_single_frame(stream, format)) {
		pool->refused = stream;
		return false;
	} else if (stream->link->shared.sender != NULL) {
		room = max_u64(
			room, shared_sender_provide(stream->link, stream->open, wanted, room));
	}
	uint8_t *payload = frame_payload(stream->open);
	pool->cursors[index] = (struct cursor){payload, payload + room};
	// The frame will probably be filled as far as the last one.
	const uint64_t claimed = min_u64(min_u64(room, stream->last_size), CLAIM_MAX);
	if (claimed >= CLAIM_MIN && claimed * pool->stream_count <= CLAIMS_MAX &&
	    is_read_by_another_core(stream->link))
		cpu_claim(payload, claimed);
	return true;
}

struct rte_mbuf *send_pool_trade(
	struct send_pool *pool, uint32_t index, struct rte_mbuf *full, uint32_t format,
	uint32_t size) {
	struct send_stream *stream = &pool->streams[index];
	struct cursor *cursor = &pool->cursors[index];
	seal(pool, stream, cursor);
	struct rte_mbuf *empty = allocate_single_frame(stream);
	if (empty == NULL) {
		pool->refused = stream;
		return NULL;
	}
	open_frame(stream, full, format);
	hold_open_frames(stream, 1);
	cursor->at = mbuf_payload(full) + size;
	seal(pool, stream, cursor);
	return empty;
}

void send_stream_drop_open(struct send_stream *stream) {
	if (stream->open == NULL)
		return;
	send_stream_forget_frames(stream, frame_count(stream->open));
	rte_pktmbuf_free(frame_mbuf(stream->open));
	stream->open = NULL;
	stream->pool->cursors[stream - stream->pool->streams] = (struct cursor){0};
	list_remove(&stream->open_node);
}

void send_stream_frame_delivered(struct frame *frame) {
	struct send_stream *stream = frame->sender;
	INVARIANT(stream->held >= send_stream_backlog(stream) + frame->item.count);
	send_stream_forget_frames(stream, frame->item.count);
	if (stream->status.end != STREAM_WRITING)
		send_stream_check_end(stream);
	report_backlog(stream);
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
	const uint32_t for_run =
		stream->open != NULL && stream->open->in_run_buffer ? frame_count(stream->open) : 0;
	if (recalled && send_stream_credits(stream) > for_run) {
		// The receiver will answer by granting only its exclusive buffers again.
		stream->status.returned += send_stream_credits(stream) - for_run;
		stream->status.wanted = stream->credit.buffers = 0;
		send_stream_queue_status(stream);
	}
	if (event_taken)
		stream->status.event_size = 0;
	if (stream->pool->refused == stream || event_taken)
		report_progress(stream->pool);
	return FRAME_TAKEN;
}

void send_stream_want(struct send_stream *stream, uint32_t frames) {
	if (stream->status.wanted > 0)
		return;
	stream->status.wanted = min_u64(frames, UINT16_MAX);
	send_stream_queue_status(stream);
}

void send_pool_seal_all(struct send_pool *pool) {
	LIST_EACH (node, &pool->opened)
		send_stream_seal(OWNER(node, struct send_stream, open_node));
}

// About how long a frame that was sent now would wait for the congestion window.
static uint64_t link_queue_time(const struct link *link) {
	return link != NULL && link->held_back
		? link->waiting * link->recovery.round_trip / link->window.frames
		: 0;
}

uint64_t send_pool_flush(struct send_pool *pool, uint64_t now) {
	while (!list_empty(&pool->opened)) {
		struct send_stream *stream =
			OWNER(pool->opened.next, struct send_stream, open_node);
		if (stream->opened_at + pool->config.flush_timeout > now)
			return stream->opened_at + pool->config.flush_timeout;
		if (send_stream_backlog(stream) == 0 &&
		    stream->deferred + pool->config.flush_timeout >=
		            link_queue_time(stream->link)) {
			send_stream_seal(stream);
			continue;
		}
		// The frame would only wait behind the backlog, so it stays open and fills further.
		// On a full path it does so for as long as the link's queue is, because half-empty
		// packets would make that path slower still.
		stream->deferred += now - stream->opened_at;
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
	const bool lacks_only_credit = undelivered == 0 && send_stream_credits(stream) == 0;
	return link->local == NULL && link->shared.sender == NULL && !lacks_only_credit &&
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
		INVARIANT(frames_count(&stream->backlog) == send_stream_backlog(stream));
		INVARIANT(
			stream->held >=
			send_stream_backlog(stream) + send_stream_open_frames(stream));
		shared += stream->held - (stream->held > 0);
		held += stream->held;
		before_event += send_stream_is_before_event(stream);
	}
	INVARIANT(shared == pool->shared && shared <= pool->config.shared_max + pool->borrowed);
	INVARIANT(held == counter_get(&pool->frames_held) && before_event == pool->before_event);
}
