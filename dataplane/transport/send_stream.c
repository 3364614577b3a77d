#include "dataplane/transport/send_stream.h"

#include "dataplane/base/cpu.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/worker.h"

#define FETCH_AHEAD 4
#define FETCH_BYTES \
	(sizeof(struct rte_mbuf) + PORT_MBUF_PRIVATE + DATAGRAM_OFFSET + WIRE_DATA_OVERHEAD + 1)

void send_stream_init(
	struct send_stream *channel, struct link *link, uint32_t peer_index, uint32_t credits,
	struct stream_limits limits) {
	channel->link = link;
	channel->peer_index = channel->status.channel = peer_index;
	channel->credit = (struct wire_credit){
		.limit = credits, .fill = limits.fill, .backlog_max = limits.frames};
	list_init(&channel->open_node);
	list_init(&channel->backlog);
	retransmittable_init(&channel->status_item, ITEM_STATUS);
}

void send_stream_free(struct send_stream *channel) {
	if (channel->link == NULL)
		return;
	if (channel->open != NULL)
		rte_pktmbuf_free(frame_mbuf(channel->open));
	frames_free(&channel->backlog);
}

static uint32_t backlog_of(const struct send_stream *channel) {
	return channel->status.sealed - channel->sent;
}

static uint32_t credits_of(const struct send_stream *channel) {
	return channel->credit.limit - channel->status.returned - channel->sent;
}

static void send_status(struct send_stream *channel) {
	link_queue_control(channel->link, &channel->status_item, true);
}

void write_status(struct retransmittable *control, struct wire_status *status) {
	struct send_stream *channel = OWNER(control, struct send_stream, status_item);
	channel->reported_sealed = channel->status.sealed;
	*status = channel->status;
}

static bool is_before_cut(const struct send_stream *channel) {
	return !list_empty(&channel->backlog) &&
		frame_at(channel->backlog.next)->data->barrier != channel->stamp;
}

// Spends credit on the backlog.
static void spend_credit(struct send_stream *channel) {
	struct send_pool *output = channel->output;
	bool was_before_cut = is_before_cut(channel);
	while (backlog_of(channel) > 0 && credits_of(channel) > 0) {
		struct frame *frame = frame_at(list_pop(&channel->backlog));
		channel->sent++;
		frame->data->backlog = min_u64(backlog_of(channel), UINT8_MAX);
		channel->reported_sealed = channel->sent + frame->data->backlog;
		link_send_frame(channel->link, frame, output->urgent);
	}
	// With no credit there is no frame to carry the news. Doubling keeps the reports few.
	uint32_t reported = channel->reported_sealed - channel->sent;
	if (min_u64(backlog_of(channel), UINT8_MAX) > 2 * reported)
		send_status(channel);
	if (was_before_cut && !is_before_cut(channel) && --output->before_cut == 0)
		on_output_progress(output->task);
	counter_set(&channel->backlog_frames, backlog_of(channel));
	counter_set(&channel->credits, credits_of(channel));
}

void send_stream_seal(struct send_stream *channel) {
	struct send_pool *output = channel->output;
	struct cursor *cursor = &output->cursors[channel - output->channels];
	struct frame *frame = channel->open;
	if (frame == NULL)
		return;
	frame->size = cursor->at - frame_payload(frame);
	frame->data->sequence = channel->status.sealed++;
	frame->data->barrier = channel->stamp;
	*cursor = (struct cursor){0};
	channel->open = NULL;
	output->sealed++;
	counter_add(&output->bytes, frame->size);
	list_remove(&channel->open_node);
	list_append(&channel->backlog, &frame->item.node);
	spend_credit(channel);
}

// The pool hands out its cache from the top, and small frames are opened faster than memory
// answers.
static void fetch_coming_frame(struct rte_mempool *pool) {
	const struct rte_mempool_cache *cache = rte_mempool_default_cache(pool, rte_lcore_id());
	if (cache == NULL || cache->len < FETCH_AHEAD)
		return;
	const char *mbuf = cache->objs[cache->len - FETCH_AHEAD];
	for (size_t at = 0; at < FETCH_BYTES; at += RTE_CACHE_LINE_SIZE)
		cpu_fetch_to_write(mbuf + at);
}

bool send_pool_renew(
	struct send_pool *output, uint32_t index, struct payload_format format, uint32_t size) {
	if (output->renew != NULL)
		return output->renew(output, index, format);
	struct send_stream *channel = &output->channels[index];
	const struct transport *transport = channel->link->transport;
	send_stream_seal(channel);
	struct rte_mbuf *mbuf = NULL;
	if (backlog_of(channel) >= channel->credit.backlog_max ||
	    (channel->held > 0 && output->shared >= output->shared_max) ||
	    (mbuf = rte_pktmbuf_alloc(transport->config.pool)) == NULL) {
		output->refused = channel;
		return false;
	}
	fetch_coming_frame(transport->config.pool);
	output->shared += channel->held++ > 0;
	counter_add(&output->frames_held, 1);

	struct frame *frame = frame_of(mbuf);
	frame->sender = channel;
	frame->data = (struct wire_data *)(datagram_header(mbuf) + 1);
	frame->data->channel = channel->peer_index;
	frame->data->format = format;
	channel->open = frame;
	channel->opened_at = transport->now;
	list_append(&output->opened, &channel->open_node);
	uint32_t room = clamp_u64(channel->credit.fill, size, output->payload_max);
	output->cursors[index] = (struct cursor){frame_payload(frame), frame_payload(frame) + room};
	return true;
}

struct rte_mbuf *send_pool_trade(
	struct send_pool *output, uint32_t index, struct rte_mbuf *full, struct payload payload) {
	struct send_stream *channel = &output->channels[index];
	if (!send_pool_renew(output, index, payload.format, payload.bytes.size))
		return NULL;
	struct frame *empty = channel->open;
	struct frame *frame = channel->open = frame_of(full);
	*frame = *empty;
	frame->data = (struct wire_data *)(datagram_header(full) + 1);
	*frame->data = *empty->data;
	output->cursors[index].at = frame_payload(frame) + payload.bytes.size;
	send_stream_seal(channel);
	return frame_mbuf(empty);
}

void on_frame_delivered(struct frame *frame) {
	struct send_stream *channel = frame->sender;
	struct send_pool *output = channel->output;
	output->shared -= --channel->held > 0;
	counter_add(&output->frames_held, -1);
	if (output->refused != NULL)
		on_output_progress(output->task);
}

bool on_credit(struct link *link, const struct wire_credit *credit, uint64_t packet) {
	const struct worker *worker = OWNER(link->transport, struct worker, transport);
	if (credit->channel >= worker->output_count || credit->backlog_max == 0)
		return false;
	struct send_stream *channel = &worker->outputs[credit->channel];
	if (channel->link != link)
		return false;
	if (packet < channel->credit_packet)
		return true;
	bool recalled = credit->recalls != channel->credit.recalls;
	uint32_t limit = sequence_max(channel->credit.limit, credit->limit);
	channel->credit_packet = packet;
	channel->credit = *credit;
	channel->credit.limit = limit;
	spend_credit(channel);
	if (recalled && credits_of(channel) > 0) {
		// The receiver answers with the exclusive buffers alone.
		channel->status.returned += credits_of(channel);
		send_status(channel);
	}
	if (channel->output->refused == channel)
		on_output_progress(channel->output->task);
	return true;
}

void send_pool_seal_all(struct send_pool *output) {
	LIST_EACH (node, &output->opened)
		send_stream_seal(OWNER(node, struct send_stream, open_node));
}

uint64_t send_pool_flush(struct send_pool *output, uint64_t now) {
	while (!list_empty(&output->opened)) {
		struct send_stream *channel =
			OWNER(output->opened.next, struct send_stream, open_node);
		if (channel->opened_at + output->flush_timeout > now)
			return channel->opened_at + output->flush_timeout;
		if (backlog_of(channel) == 0) {
			send_stream_seal(channel);
			continue;
		}
		// It could not leave yet, so it may as well fill up.
		channel->opened_at = now;
		list_remove(&channel->open_node);
		list_append(&output->opened, &channel->open_node);
	}
	return NEVER;
}

void send_pool_finish(struct send_pool *output) {
	send_pool_seal_all(output);
	for (uint32_t i = 0; i < output->channel_count; i++) {
		output->channels[i].status.ended = true;
		send_status(&output->channels[i]);
	}
}

bool send_pool_awaits_network(const struct send_pool *output) {
	const struct send_stream *channel = output->refused;
	const struct link *link = channel->link;
	uint32_t undelivered = channel->held - backlog_of(channel);
	return link->local == NULL && (undelivered > 1 || !list_empty(&link->ready));
}

void send_stream_count_wait(struct send_stream *channel, bool for_network, uint64_t time) {
	counter_add(for_network ? &channel->network_wait : &channel->credit_wait, time);
	counter_add(&channel->link->report.waited, time);
}

void output_barrier(struct send_pool *output, uint32_t checkpoint, enum barrier_kind kind) {
	if (kind != BARRIER_CANCEL) {
		send_pool_seal_all(output);
		output->before_cut = 0;
	}
	for (uint32_t i = 0; i < output->channel_count; i++) {
		struct send_stream *channel = &output->channels[i];
		channel->status.barrier = checkpoint;
		channel->status.kind = kind;
		if (kind != BARRIER_CANCEL) {
			channel->status.cut = channel->status.sealed;
			channel->stamp = checkpoint;
			output->before_cut += is_before_cut(channel);
		}
		send_status(channel);
	}
}

void output_overtake(struct send_pool *output, struct buffer *saved) {
	output->before_cut = 0;
	for (uint32_t i = 0; i < output->channel_count; i++) {
		struct send_stream *channel = &output->channels[i];
		if (is_before_cut(channel))
			channel->status.cut = channel->sent;
		LIST_EACH (node, &channel->backlog) {
			struct frame *frame = frame_at(node);
			if (frame->data->barrier == channel->stamp)
				break;
			frame->data->barrier = channel->stamp;
			payload_save(saved, channel->address, payload_of(frame));
		}
		channel->status.kind = BARRIER_UNALIGNED;
		send_status(channel);
	}
}
