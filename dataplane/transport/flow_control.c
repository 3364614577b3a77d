// Credit-based flow control: lends a pool's floating buffers to the streams whose senders have a
// backlog.
//
// A busy stream keeps what it has borrowed, so its sender already has credit when the next frame
// fills. It gives buffers back when another stream is short of them.
#include "dataplane/transport/internal.h"

#define RECALL_INTERVAL (2 * MILLISECOND)

void credit_pool_init(
	struct credit_pool *pool, struct debloater *debloater, uint32_t exclusive,
	uint32_t floating) {
	*pool = (struct credit_pool){
		debloater, .exclusive = exclusive, .floating = floating, .unlent = floating};
	list_init(&pool->streams);
}

static void set_borrower(struct receive_stream *stream, bool borrower) {
	stream->pool->borrowers += (uint32_t)borrower - (uint32_t)stream->borrower;
	stream->borrower = borrower;
}

// The credit that the sender would have left under `limit`, judging by the frames that have
// arrived.
static uint32_t unspent(const struct receive_stream *stream, uint32_t limit) {
	int32_t credit = sequence_gap(limit - stream->sender.returned, stream->received);
	return credit > 0 ? credit : 0;
}

// A grant cannot be taken back, so ask the senders that have gone quiet to return theirs.
static void recall_idle_credit(struct credit_pool *pool, uint64_t now) {
	if (now < pool->recall_at)
		return;
	pool->recall_at = now + RECALL_INTERVAL;
	LIST_EACH (node, &pool->streams) {
		struct receive_stream *stream = OWNER(node, struct receive_stream, pool_node);
		bool quiet = stream->received == stream->received_at_recall &&
			stream->received == stream->sender.sealed;
		stream->received_at_recall = stream->received;
		if (!quiet && !stream->paused)
			continue;
		set_borrower(stream, false);
		if (stream->borrowed > 0 && unspent(stream, stream->limit) > pool->exclusive) {
			stream->recalls++;
			link_queue_control(stream->link, &stream->credit, true);
		}
	}
}

// Returns how many floating buffers the stream should have. `spare` is the number of its buffers
// that are free and not yet granted.
static uint32_t buffers_deserved(struct receive_stream *stream, uint32_t spare) {
	struct credit_pool *pool = stream->pool;
	uint64_t now = stream->link->transport->now;
	int32_t unmet = sequence_gap(
		stream->sender.sealed, stream->limit + spare - stream->sender.returned);
	if (stream->paused || (stream->sender.finished && unmet < 0))
		set_borrower(stream, false);
	else if (unmet > 0)
		set_borrower(stream, true);
	if (!stream->borrower)
		return 0;

	uint32_t allowed = pool->debloater->limits.frames;
	uint32_t wanted =
		min_u64(stream->borrowed + (unmet > 0 ? unmet : 0),
	                allowed - min_u64(allowed, pool->exclusive));
	uint32_t fair = (pool->floating + pool->borrowers - 1) / pool->borrowers;
	if (wanted > stream->borrowed + pool->unlent) {
		if (stream->borrowed < fair)
			pool->starved_until = now + 2 * RECALL_INTERVAL;
		recall_idle_credit(pool, now);
	}
	return min_u64(wanted, now < pool->starved_until ? fair : stream->borrowed + pool->unlent);
}

void flow_control_grant(struct receive_stream *stream) {
	struct credit_pool *pool = stream->pool;
	uint32_t base = stream->sender.returned + stream->consumed + pool->exclusive;
	uint32_t spare = base + stream->borrowed - stream->limit;
	uint32_t borrowed = clamp_u64(
		buffers_deserved(stream, spare),
		stream->borrowed - min_u64(stream->borrowed, spare),
		stream->borrowed + pool->unlent);
	pool->unlent += stream->borrowed - borrowed;
	INVARIANT(
		pool->unlent <= pool->floating &&
		sequence_gap(base + borrowed, stream->limit) >= 0);
	stream->borrowed = borrowed;
	stream->limit = base + borrowed;
	counter_set(&stream->buffers, pool->exclusive + borrowed);

	// The grant is urgent once the sender knows of less than half of the credit that it could
	// have.
	uint32_t unannounced = stream->limit - stream->announced_limit;
	if (unannounced > 0)
		link_queue_control(
			stream->link, &stream->credit,
			unannounced >= unspent(stream, stream->announced_limit));
}

void flow_control_write_credit(struct retransmittable *item, struct wire_credit *credit) {
	struct receive_stream *stream = OWNER(item, struct receive_stream, credit);
	struct stream_limits limits = stream->pool->debloater->limits;
	stream->announced_limit = stream->limit;
	*credit = (struct wire_credit){
		.stream = stream->peer_stream,
		.limit = stream->limit,
		.fill = limits.fill,
		.backlog_max = limits.frames,
		.recalls = stream->recalls,
	};
}

void credit_pool_audit(const struct credit_pool *pool) {
	uint32_t lent = 0;
	uint32_t queued = 0;
	uint32_t borrowers = 0;
	LIST_EACH (node, &pool->streams) {
		const struct receive_stream *stream = OWNER(node, struct receive_stream, pool_node);
		const uint32_t buffers = pool->exclusive + stream->borrowed;
		INVARIANT(stream->limit - stream->sender.returned - stream->consumed == buffers);
		INVARIANT(list_length(&stream->queue) == stream->received - stream->consumed);
		INVARIANT(list_length(&stream->queue) + list_length(&stream->early) <= buffers);
		lent += stream->borrowed;
		queued += stream->received - stream->consumed;
		borrowers += stream->borrower;
	}
	INVARIANT(lent + pool->unlent == pool->floating && borrowers == pool->borrowers);
	INVARIANT(counter_get(&pool->exclusive_used) + counter_get(&pool->floating_used) == queued);
}
