#include "dataplane/base/units.h"
#include "drivers/ports/kernel.h"
#include "drivers/ports/release.h"

#include <errno.h>

#define TRAINS_MAX 64
#define RUN_MIN 8
#define PADDING_SHARE 8 // a frame may grow by this fraction of a segment in order to join a train

// The arguments of one sendmmsg.
struct departures {
	uint32_t count;
	uint32_t piece_count;
	struct mmsghdr messages[TRAINS_MAX];
	uint16_t frame_counts[TRAINS_MAX];
	struct sockaddr_in addresses[TRAINS_MAX];
	union kernel_control controls[TRAINS_MAX];
	struct iovec pieces[2 * KERNEL_STAGED_MAX];
};

static char padding[UINT16_MAX / PADDING_SHARE];

static bool nearly_fills(uint32_t size, uint32_t segment) {
	return size >= segment - segment / PADDING_SHARE;
}

struct train {
	uint16_t segment;
	uint32_t length;
	bool open; // it would take more frames, if there were any
};

// The longest train, in segments of this size, that starts the `left` frames from `first`.
static struct train train_of(
	const struct kernel_queue *queue, const struct kernel_staged *first, uint32_t left,
	uint16_t segment) {
	// No wire lies between a veth and a virtual device on its other end, so nothing would
	// split the train.
	if (!queue->segments || segment == 0 ||
	    queue->nodes[first->route.node].device_kind == DEVICE_VIRTUAL)
		return (struct train){segment, 1};
	const uint32_t most = min_u64(KERNEL_TRAIN_MAX, KERNEL_TRAIN_BYTES / segment);
	uint32_t length = 1;
	for (; length < most && nearly_fills(first[length - 1].frame->data_len, segment);
	     length++) {
		const struct kernel_staged *next = &first[length];
		if (length == left)
			return (struct train){segment, length, .open = true};
		if (next->route.ip != first->route.ip || next->route.udp != first->route.udp ||
		    next->frame->data_len > segment)
			break;
	}
	return (struct train){segment, length};
}

// Frames of one size go as they are. Those that vary are padded to the full size.
static struct train
best_train(const struct kernel_queue *queue, const struct kernel_staged *first, uint32_t left) {
	const struct train exact = train_of(queue, first, left, first->frame->data_len);
	const struct train padded = train_of(queue, first, left, queue->full);
	return padded.length > exact.length ? padded : exact;
}

static void
add_train(struct departures *out, const struct kernel_staged *first, struct train train) {
	const uint16_t segment = train.segment;
	const uint32_t length = train.length;
	const uint32_t index = out->count++;
	struct iovec *pieces = &out->pieces[out->piece_count];
	uint32_t piece_count = 0;
	for (uint32_t i = 0; i < length; i++) {
		const struct rte_mbuf *frame = first[i].frame;
		pieces[piece_count++] =
			(struct iovec){rte_pktmbuf_mtod(frame, void *), frame->data_len};
		if (i + 1 < length && frame->data_len < segment)
			pieces[piece_count++] = (struct iovec){padding, segment - frame->data_len};
	}
	out->piece_count += piece_count;
	out->frame_counts[index] = length;
	out->addresses[index] =
		(struct sockaddr_in){AF_INET, htons(first->route.udp), {htonl(first->route.ip)}};
	struct msghdr *message = &out->messages[index].msg_hdr;
	*message = (struct msghdr){
		&out->addresses[index], sizeof(*out->addresses), pieces, piece_count};
	if (length > 1) {
		union kernel_control *control = &out->controls[index];
		control->header = (struct cmsghdr){CMSG_LEN(sizeof(segment)), SOL_UDP, UDP_SEGMENT};
		memcpy(CMSG_DATA(&control->header), &segment, sizeof(segment));
		message->msg_control = control;
		message->msg_controllen = CMSG_SPACE(sizeof(segment));
	}
}

// Crossing the stack costs a short train as much as a long one. So when a worker has just staged a
// run of data, the run's short end waits one flush for the next run.
static bool worth_holding(const struct kernel_queue *queue, uint32_t at, struct train train) {
	return train.open && at >= queue->stale_count && train.segment >= queue->full / 2 &&
		queue->staged_count - queue->stale_count >= RUN_MIN;
}

// Lists the trains that start at staged frame `at`. False if there are none.
static bool list_trains(const struct kernel_queue *queue, uint32_t at, struct departures *out) {
	out->count = out->piece_count = 0;
	while (at < queue->staged_count && out->count < TRAINS_MAX) {
		const struct train train =
			best_train(queue, &queue->staged[at], queue->staged_count - at);
		if (worth_holding(queue, at, train))
			break;
		add_train(out, &queue->staged[at], train);
		at += train.length;
	}
	return out->count > 0;
}

// Deals with a train that the kernel refused. Returns how many frames are given up: only the
// first, as the others may be smaller.
static uint32_t
refused(struct kernel_queue *queue, const struct kernel_staged *first, uint32_t length, int cause) {
	if (length > 1 && cause == EIO) { // the route's device cannot segment
		queue->segments = false;
		return 0;
	}
	if (length > 1 && cause == EINVAL) // older kernels' word for it
		cause = EMSGSIZE;
	counter_add(&queue->port.drops[cause == EMSGSIZE ? DROP_TOO_BIG : DROP_SEND_FAILED], 1);
	queue->failed_node = first->route.node;
	queue->last_failure = cause;
	return 1;
}

static void transmit(struct kernel_queue *queue) {
	struct departures out;
	uint32_t done = 0;
	while (list_trains(queue, done, &out)) {
		const int sent = sendmmsg(queue->port.wake_fd, out.messages, out.count, 0);
		if (sent < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		const struct kernel_staged *first = &queue->staged[done];
		if (sent < 0)
			done += refused(queue, first, out.frame_counts[0], errno);
		else if (
			queue->last_failure != 0 && queue->last_failure != EMSGSIZE &&
			queue->failed_node == first->route.node)
			queue->last_failure = 0;
		for (int i = 0; i < sent; i++)
			done += out.frame_counts[i];
	}
	for (uint32_t i = 0; i < done; i++)
		port_release(queue->staged[i].frame);
	queue->stale_count = queue->staged_count -= done;
	memmove(queue->staged, queue->staged + done, queue->staged_count * sizeof(*queue->staged));
}

uint16_t kernel_room(struct port_queue *port) {
	return min_u64(PORT_BURST, KERNEL_STAGED_MAX - ((struct kernel_queue *)port)->staged_count);
}

void kernel_send(
	struct port_queue *port, const struct port_route *route, struct rte_mbuf **frames,
	uint16_t count, uint64_t now) {
	(void)now;
	struct kernel_queue *queue = (struct kernel_queue *)port;
	for (uint16_t i = 0; i < count; i++) {
		const bool fits = frames[i]->data_len <= queue->full;
		if (likely(fits && queue->staged_count < KERNEL_STAGED_MAX)) {
			queue->staged[queue->staged_count++] =
				(struct kernel_staged){frames[i], *route};
		} else {
			counter_add(&port->drops[fits ? DROP_SEND_FAILED : DROP_TOO_BIG], 1);
			rte_pktmbuf_free(frames[i]);
		}
	}
}

uint64_t kernel_flush(struct port_queue *port, uint64_t now) {
	struct kernel_queue *queue = (struct kernel_queue *)port;
	if (queue->staged_count > 0)
		transmit(queue);
	// The socket does not show datagrams that were read from it and not yet handed out.
	return queue->staged_count > 0 || queue->next_arrival < queue->arrival_count ? now : NEVER;
}
