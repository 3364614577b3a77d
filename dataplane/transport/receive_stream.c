// Puts a channel's frames in order and takes its sender's status.
#include "dataplane/transport/receive_stream.h"

#include "dataplane/runtime/worker.h"

void input_init(
	struct input_channel *channel, struct gate *gate, struct link *link, uint32_t peer_index) {
	channel->gate = gate;
	channel->link = link;
	channel->peer_index = peer_index;
	channel->limit = channel->announced_limit = gate->exclusive;
	counter_set(&channel->buffers, gate->exclusive);
	list_init(&channel->queue);
	list_init(&channel->early);
	list_init(&channel->ready_node);
	retransmittable_init(&channel->credit, ITEM_CREDIT);
}

void input_free(struct input_channel *channel) {
	if (channel->gate == NULL)
		return;
	frames_free(&channel->queue);
	frames_free(&channel->early);
	buffer_free(&channel->restored);
	buffer_free(&channel->assembly.bytes);
}

static struct input_channel *channel_on(const struct link *link, uint32_t index) {
	const struct worker *worker = OWNER(link->transport, struct worker, transport);
	if (index >= worker->input_count || worker->inputs[index].link != link)
		return NULL;
	return &worker->inputs[index];
}

// `place` is the frame's position in the queue, from 0.
static void count_buffer(struct input_channel *channel, uint32_t place, int change) {
	struct gate *gate = channel->gate;
	counter_add(place < gate->exclusive ? &gate->exclusive_used : &gate->floating_used, change);
	counter_add(&channel->queued, change);
}

static void enqueue(struct input_channel *channel, struct frame *frame) {
	count_buffer(channel, channel->received - channel->consumed, 1);
	list_append(&channel->queue, &frame->item.node);
	channel->received++;
	on_input_frame(channel, frame);
}

// False if it is there already. Late frames are the exception, so the search starts at the end.
static bool keep_early(struct input_channel *channel, struct frame *frame) {
	struct list *place = channel->early.previous;
	for (; place != &channel->early; place = place->previous) {
		int32_t gap = sequence_gap(frame->data->sequence, frame_at(place)->data->sequence);
		if (gap == 0)
			return false;
		if (gap > 0)
			break;
	}
	list_insert_after(place, &frame->item.node);
	return true;
}

bool on_frame(struct link *link, struct frame *frame, enum drop_reason *reason) {
	const struct wire_data *data = frame->data;
	struct input_channel *channel = channel_on(link, data->channel);
	if (channel == NULL) {
		*reason = DROP_MALFORMED;
		return false;
	}
	int32_t gap = sequence_gap(data->sequence, channel->received);
	if (sequence_gap(channel->limit - channel->sender.returned, data->sequence) <= 0) {
		*reason = DROP_NO_CREDIT;
		return false;
	}
	if (gap < 0 || (gap > 0 && !keep_early(channel, frame))) {
		*reason = DROP_DUPLICATE;
		return false;
	}
	channel->sender.sealed =
		sequence_max(channel->sender.sealed, data->sequence + 1 + data->backlog);
	if (gap == 0)
		enqueue(channel, frame);
	while (!list_empty(&channel->early) &&
	       frame_at(channel->early.next)->data->sequence == channel->received)
		enqueue(channel, frame_at(list_pop(&channel->early)));
	// While the sender has credit for all that it has made, the grant can wait for input_pop.
	if (channel->held ||
	    sequence_gap(channel->sender.sealed, channel->limit - channel->sender.returned) > 0)
		input_regrant(channel);
	return true;
}

void input_pop(struct input_channel *channel) {
	struct frame *head = frame_at(list_pop(&channel->queue));
	if (!channel->head_taken)
		rte_pktmbuf_free(frame_mbuf(head));
	channel->head_taken = false;
	channel->consumed++;
	count_buffer(channel, channel->received - channel->consumed, -1);
	input_regrant(channel);
}

bool on_status(struct link *link, const struct wire_status *status, uint64_t packet) {
	struct input_channel *channel = channel_on(link, status->channel);
	if (channel == NULL || status->kind >= BARRIER_KINDS)
		return false;
	if (packet < channel->status_packet)
		return true;
	if (sequence_gap(status->returned, channel->sender.returned) < 0 ||
	    sequence_gap(channel->limit - status->returned, channel->received) < 0)
		return false;
	uint32_t sealed = sequence_max(channel->sender.sealed, status->sealed);
	channel->status_packet = packet;
	channel->sender = *status;
	channel->sender.sealed = sealed;
	on_input_status(channel);
	input_regrant(channel);
	return true;
}
