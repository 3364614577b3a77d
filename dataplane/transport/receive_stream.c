// Puts a stream's frames in order, and takes its sender's status.
#include "dataplane/transport/internal.h"

void receive_stream_open(
	struct receive_stream *stream, struct credit_pool *pool, struct link *link,
	uint32_t peer_stream) {
	struct transport *transport = link->transport;
	INVARIANT(transport->receive_stream_count < transport->config.receive_streams);
	*stream = (struct receive_stream){
		.pool = pool,
		.link = link,
		.peer_stream = peer_stream,
		.limit = pool->exclusive,
		.announced_limit = pool->exclusive,
		.buffers = pool->exclusive};
	list_init(&stream->queue);
	list_init(&stream->early);
	list_append(&pool->streams, &stream->pool_node);
	retransmittable_init(&stream->credit, ITEM_CREDIT);
	transport->receive_streams[transport->receive_stream_count++] = stream;
}

void receive_stream_free(struct receive_stream *stream) {
	if (stream->pool == NULL)
		return;
	frames_free(&stream->queue);
	frames_free(&stream->early);
}

// NULL unless the link has a stream with this number.
static struct receive_stream *stream_on(const struct link *link, uint32_t number) {
	const struct transport *transport = link->transport;
	if (number >= transport->receive_stream_count ||
	    transport->receive_streams[number]->link != link)
		return NULL;
	return transport->receive_streams[number];
}

// `place` is the frame's position in the queue, from 0.
static void count_buffer(struct receive_stream *stream, uint32_t place, int change) {
	struct credit_pool *pool = stream->pool;
	counter_add(place < pool->exclusive ? &pool->exclusive_used : &pool->floating_used, change);
	counter_add(&stream->queued, change);
}

static void enqueue(struct receive_stream *stream, struct frame *frame) {
	const uint32_t queued = stream->received - stream->consumed;
	INVARIANT(queued < stream->pool->exclusive + stream->borrowed);
	count_buffer(stream, queued, 1);
	list_append(&stream->queue, &frame->item.node);
	stream->received++;
	stream->link->transport->config.callbacks->frame_received(stream, frame);
}

// Keeps a frame that has come before its turn. False if it is there already. Most such frames
// follow the latest one, so the search starts at the end.
static bool keep_early(struct receive_stream *stream, struct frame *frame) {
	struct list *place = stream->early.previous;
	for (; place != &stream->early; place = place->previous) {
		int32_t gap = sequence_gap(frame->data->sequence, frame_at(place)->data->sequence);
		if (gap == 0)
			return false;
		if (gap > 0)
			break;
	}
	list_insert_after(place, &frame->item.node);
	return true;
}

bool receive_stream_take_frame(struct link *link, struct frame *frame, enum drop_reason *reason) {
	const struct wire_data *data = frame->data;
	struct receive_stream *stream = stream_on(link, data->stream);
	if (stream == NULL) {
		*reason = DROP_MALFORMED;
		return false;
	}
	int32_t gap = sequence_gap(data->sequence, stream->received);
	if (gap >= sequence_gap(stream->limit - stream->sender.returned, stream->received)) {
		*reason = DROP_NO_CREDIT;
		return false;
	}
	if (gap < 0 || (gap > 0 && !keep_early(stream, frame))) {
		*reason = DROP_DUPLICATE;
		return false;
	}
	stream->sender.sealed =
		sequence_max(stream->sender.sealed, data->sequence + 1 + data->backlog);
	if (gap == 0)
		enqueue(stream, frame);
	while (!list_empty(&stream->early) &&
	       frame_at(stream->early.next)->data->sequence == stream->received)
		enqueue(stream, frame_at(list_pop(&stream->early)));
	// While the sender has credit for all that it has made, the next grant can wait for a pop.
	if (stream->paused ||
	    sequence_gap(stream->sender.sealed, stream->limit - stream->sender.returned) > 0)
		flow_control_grant(stream);
	return true;
}

struct rte_mbuf *receive_stream_pop(struct receive_stream *stream) {
	struct frame *head = frame_at(list_pop(&stream->queue));
	INVARIANT(head->data->sequence == stream->consumed);
	stream->consumed++;
	count_buffer(stream, stream->received - stream->consumed, -1);
	flow_control_grant(stream);
	return frame_mbuf(head);
}

// Credit that the sender has not used for any frame that has arrived.
static uint32_t returnable(const struct receive_stream *stream) {
	const uint32_t used = list_empty(&stream->early)
		? stream->received
		: frame_at(stream->early.previous)->data->sequence + 1;
	return stream->limit - stream->sender.returned - used;
}

bool receive_stream_take_status(
	struct link *link, const struct wire_status *status, uint64_t packet) {
	struct receive_stream *stream = stream_on(link, status->stream);
	if (stream == NULL || status->event_kind >= link->transport->config.event_kinds)
		return false;
	if (packet < stream->status_packet)
		return true;
	if (status->returned - stream->sender.returned > returnable(stream))
		return false;
	uint32_t sealed = sequence_max(stream->sender.sealed, status->sealed);
	stream->status_packet = packet;
	stream->sender = *status;
	stream->sender.sealed = sealed;
	link->transport->config.callbacks->status_received(stream);
	flow_control_grant(stream);
	return true;
}
