// Puts events into streams, and moves them ahead of the frames that wait for credit.
#include "dataplane/transport/internal.h"

void send_pool_announce(struct send_pool *pool, uint32_t event, uint8_t kind) {
	for (struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		INVARIANT(sequence_gap(event, stream->status.event) >= 0);
		stream->status.event = event;
		stream->status.event_kind = kind;
		send_stream_queue_status(stream);
	}
}

void send_pool_event(struct send_pool *pool, uint32_t event, uint8_t kind) {
	send_pool_seal_all(pool);
	pool->before_event = 0;
	for (struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		INVARIANT(sequence_gap(event, stream->event) > 0);
		stream->status.event_position = stream->status.sealed;
		stream->event = event;
		pool->before_event += send_stream_is_before_event(stream);
	}
	send_pool_announce(pool, event, kind);
}

void send_pool_overtake(struct send_pool *pool, uint8_t kind) {
	pool->before_event = 0;
	for (struct send_stream *stream = pool->streams;
	     stream < pool->streams + pool->stream_count; stream++) {
		if (send_stream_is_before_event(stream))
			stream->status.event_position = stream->sent;
		LIST_EACH (node, &stream->backlog) {
			struct frame *frame = frame_at(node);
			if (frame->data->event == stream->event)
				break;
			frame->data->event = stream->event;
			pool->transport->config.callbacks->frame_overtaken(stream, frame);
		}
		stream->status.event_kind = kind;
		send_stream_queue_status(stream);
	}
}

void send_stream_event_bytes(struct send_stream *stream, struct weir_bytes bytes) {
	INVARIANT(stream->status.event_size == 0 && bytes.size > 0 && bytes.size <= WIRE_EVENT_MAX);
	stream->event_bytes = bytes.data;
	stream->status.event_size = bytes.size;
}
