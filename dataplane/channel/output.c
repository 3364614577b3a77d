#include "dataplane/channel/output.h"

#include "dataplane/base/cpu.h"
#include "dataplane/base/units.h"
#include "dataplane/worker/worker.h"

#define FETCH_AHEAD 4
#define FETCH_BYTES \
	(sizeof(struct rte_mbuf) + PORT_MBUF_PRIVATE + DATAGRAM_OFFSET + WIRE_DATA_OVERHEAD + 1)

void output_channel_init(
	struct output_channel *channel, struct link *link, uint32_t peer_index, uint32_t credits,
	struct allowance allowance) {
	channel->link = link;
	channel->peer_index = channel->status.channel = peer_index;
	channel->credit = (struct wire_credit){
		.limit = credits, .fill = allowance.fill, .backlog_max = allowance.frames};
	list_init(&channel->open_node);
	list_init(&channel->backlog);
	parcel_init(&channel->status_note, PARCEL_STATUS);
}

void output_channel_free(struct output_channel *channel) {
	if (channel->link == NULL)
		return;
	if (channel->open != NULL)
		rte_pktmbuf_free(frame_mbuf(channel->open));
	frames_free(&channel->backlog);
}

static uint32_t backlog_of(const struct output_channel *channel) {
	return channel->status.sealed - channel->released;
}

static uint32_t credits_of(const struct output_channel *channel) {
	return channel->credit.limit - channel->status.returned - channel->released;
}

static void send_status(struct output_channel *channel) {
	link_send_note(channel->link, &channel->status_note, true);
}

void write_status(struct parcel *note, struct wire_status *status) {
	struct output_channel *channel = OWNER(note, struct output_channel, status_note);
	channel->reported_sealed = channel->status.sealed;
	*status = channel->status;
}

static bool is_before_cut(const struct output_channel *channel) {
	return !list_empty(&channel->backlog) &&
		frame_at(channel->backlog.next)->data->barrier != channel->stamp;
}

// Spends credit on the backlog.
static void release(struct output_channel *channel) {
	struct output *output = channel->output;
	bool was_before_cut = is_before_cut(channel);
	while (backlog_of(channel) > 0 && credits_of(channel) > 0) {
		struct frame *frame = frame_at(list_pop(&channel->backlog));
		channel->released++;
		frame->data->backlog = min_u64(backlog_of(channel), UINT8_MAX);
		channel->reported_sealed = channel->released + frame->data->backlog;
		link_send_frame(channel->link, frame, output->urgent);
	}
	// With no credit there is no frame to carry the news. Doubling keeps the reports few.
	uint32_t reported = channel->reported_sealed - channel->released;
	if (min_u64(backlog_of(channel), UINT8_MAX) > 2 * reported)
		send_status(channel);
	if (was_before_cut && !is_before_cut(channel) && --output->before_cut == 0)
		on_output_progress(output->task);
	counter_set(&channel->backlog_frames, backlog_of(channel));
	counter_set(&channel->credits, credits_of(channel));
}

void output_seal(struct output_channel *channel) {
	struct output *output = channel->output;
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
	list_append(&channel->backlog, &frame->parcel.node);
	release(channel);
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

bool output_renew(struct output *output, uint32_t index, struct wire_shape shape, uint32_t size) {
	if (output->renew != NULL)
		return output->renew(output, index, shape);
	struct output_channel *channel = &output->channels[index];
	const struct hub *hub = channel->link->hub;
	output_seal(channel);
	struct rte_mbuf *mbuf = NULL;
	if (backlog_of(channel) >= channel->credit.backlog_max ||
	    (channel->held > 0 && output->shared >= output->shared_max) ||
	    (mbuf = rte_pktmbuf_alloc(hub->config.pool)) == NULL) {
		output->refused = channel;
		return false;
	}
	fetch_coming_frame(hub->config.pool);
	output->shared += channel->held++ > 0;
	counter_add(&output->frames_held, 1);

	struct frame *frame = frame_of(mbuf);
	frame->sender = channel;
	frame->data = (struct wire_data *)(datagram_header(mbuf) + 1);
	frame->data->channel = channel->peer_index;
	frame->data->shape = shape;
	channel->open = frame;
	channel->opened_at = hub->now;
	list_append(&output->opened, &channel->open_node);
	uint32_t room = clamp_u64(channel->credit.fill, size, output->payload_max);
	output->cursors[index] = (struct cursor){frame_payload(frame), frame_payload(frame) + room};
	return true;
}

struct rte_mbuf *
output_trade(struct output *output, uint32_t index, struct rte_mbuf *full, struct piece piece) {
	struct output_channel *channel = &output->channels[index];
	if (!output_renew(output, index, piece.shape, piece.bytes.size))
		return NULL;
	struct frame *empty = channel->open;
	struct frame *frame = channel->open = frame_of(full);
	*frame = *empty;
	frame->data = (struct wire_data *)(datagram_header(full) + 1);
	*frame->data = *empty->data;
	output->cursors[index].at = frame_payload(frame) + piece.bytes.size;
	output_seal(channel);
	return frame_mbuf(empty);
}

void on_frame_delivered(struct frame *frame) {
	struct output_channel *channel = frame->sender;
	struct output *output = channel->output;
	output->shared -= --channel->held > 0;
	counter_add(&output->frames_held, -1);
	if (output->refused != NULL)
		on_output_progress(output->task);
}

bool on_credit(struct link *link, const struct wire_credit *credit, uint64_t packet) {
	const struct worker *worker = OWNER(link->hub, struct worker, hub);
	if (credit->channel >= worker->output_count || credit->backlog_max == 0)
		return false;
	struct output_channel *channel = &worker->outputs[credit->channel];
	if (channel->link != link)
		return false;
	if (packet < channel->credit_packet)
		return true;
	bool recalled = credit->recalls != channel->credit.recalls;
	uint32_t limit = sequence_max(channel->credit.limit, credit->limit);
	channel->credit_packet = packet;
	channel->credit = *credit;
	channel->credit.limit = limit;
	release(channel);
	if (recalled && credits_of(channel) > 0) {
		// The receiver answers with the exclusive buffers alone.
		channel->status.returned += credits_of(channel);
		send_status(channel);
	}
	if (channel->output->refused == channel)
		on_output_progress(channel->output->task);
	return true;
}

void output_seal_all(struct output *output) {
	LIST_EACH (node, &output->opened)
		output_seal(OWNER(node, struct output_channel, open_node));
}

uint64_t output_flush_due(struct output *output, uint64_t now) {
	while (!list_empty(&output->opened)) {
		struct output_channel *channel =
			OWNER(output->opened.next, struct output_channel, open_node);
		if (channel->opened_at + output->flush_timeout > now)
			return channel->opened_at + output->flush_timeout;
		if (backlog_of(channel) == 0) {
			output_seal(channel);
			continue;
		}
		// It could not leave yet, so it may as well fill up.
		channel->opened_at = now;
		list_remove(&channel->open_node);
		list_append(&output->opened, &channel->open_node);
	}
	return NEVER;
}

void output_end(struct output *output) {
	output_seal_all(output);
	for (uint32_t i = 0; i < output->channel_count; i++) {
		output->channels[i].status.ended = true;
		send_status(&output->channels[i]);
	}
}

bool output_awaits_network(const struct output *output) {
	const struct output_channel *channel = output->refused;
	const struct link *link = channel->link;
	uint32_t undelivered = channel->held - backlog_of(channel);
	return link->local == NULL && (undelivered > 1 || !list_empty(&link->ready));
}

void output_book_wait(struct output_channel *channel, bool for_network, uint64_t time) {
	counter_add(for_network ? &channel->network_wait : &channel->credit_wait, time);
	counter_add(&channel->link->report.waited, time);
}

void output_barrier(struct output *output, uint32_t checkpoint, enum barrier_kind kind) {
	if (kind != BARRIER_CANCEL) {
		output_seal_all(output);
		output->before_cut = 0;
	}
	for (uint32_t i = 0; i < output->channel_count; i++) {
		struct output_channel *channel = &output->channels[i];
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

void output_overtake(struct output *output, struct buffer *saved) {
	output->before_cut = 0;
	for (uint32_t i = 0; i < output->channel_count; i++) {
		struct output_channel *channel = &output->channels[i];
		if (is_before_cut(channel))
			channel->status.cut = channel->released;
		LIST_EACH (node, &channel->backlog) {
			struct frame *frame = frame_at(node);
			if (frame->data->barrier == channel->stamp)
				break;
			frame->data->barrier = channel->stamp;
			piece_save(saved, channel->address, frame_piece(frame));
		}
		channel->status.kind = BARRIER_UNALIGNED;
		send_status(channel);
	}
}
