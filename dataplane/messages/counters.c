#include "dataplane/messages/internal.h"

struct weir_stream_counters stream_counters(struct weir_stream *stream) {
	struct weir_stream_counters counters = {
		counter_get(&stream->messages), counter_get(&stream->bytes),
		.waiting = stream->waiting_since != 0 ? stream->waiting : WEIR_WAIT_NOTHING};
	memcpy(counters.waited, stream->waited, sizeof(stream->waited));
	if (stream->waiting_since != 0)
		counters.waited[stream->waiting] +=
			stream->node->transport.now - stream->waiting_since;
	if (stream->info.sending) {
		const struct send_stream *out = &as_outgoing(stream)->stream;
		counters.frames_queued = send_stream_backlog(out);
		counters.credits = send_stream_credits(out);
	} else {
		const struct incoming *in = as_incoming(stream);
		counters.frames_queued = counter_get(&in->stream.queued);
		counters.credits = in->stream.borrowed - counters.frames_queued;
		counters.debloat_limit = counter_get(&in->debloater.published_limit);
	}
	return counters;
}

struct weir_peer_counters peer_counters(const struct link *link) {
	const struct peer *peer = link->owner;
	const struct link_report *report = &link->report;
	struct weir_peer_counters counters = {
		.connected = report->phase == LINK_UP,
		.shared_memory = report->shared_memory,
		.streams = peer->streams,
		.frames_sent = counter_get(&report->frames_sent),
		.frames_resent = counter_get(&report->frames_resent),
		.frames_received = counter_get(&report->frames_received),
		.round_trip = counter_get(&report->round_trip),
		.congestion_window = counter_get(&report->window) / SHARE_UNIT,
		.silence = counter_get(&report->silence),
	};
	memcpy(counters.address, peer->address, sizeof(counters.address));
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		counters.packets_dropped += counter_get(&report->drops[reason]);
	return counters;
}

struct weir_node_counters stream_node_counters(const struct stream_node *node) {
	const uint64_t frames = node->credits.floating - node->credits.unlent +
		node->transport.frames_held + node->kept_frames;
	struct weir_node_counters counters = {
		.peers = node->transport.link_count,
		.streams_sending = node->stream_counts[true],
		.streams_receiving = node->stream_counts[false],
		.memory_used = frames * node->config.frame_cost,
	};
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		counters.packets_dropped += transport_drops(&node->transport, reason);
	return counters;
}
