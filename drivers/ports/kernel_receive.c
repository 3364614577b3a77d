#include "dataplane/base/units.h"
#include "drivers/ports/kernel.h"

// Trains of one size, in a row, after which the berths are changed to suit them.
#define PITCH_STREAK 4

static void
moor(struct kernel_queue *queue, struct kernel_berth *berth, uint32_t index,
     struct rte_mbuf *frame) {
	berth->frames[index] = frame;
	berth->pieces[index] = (struct iovec){rte_pktmbuf_mtod(frame, void *), queue->pitch};
}

static void set_pitch(struct kernel_queue *queue, uint16_t pitch) {
	queue->pitch = pitch;
	queue->other_streak = 0;
	for (uint32_t i = 0; i < KERNEL_ARRIVALS; i++) {
		queue->arrivals[i].msg_hdr.msg_iovlen = kernel_train_pieces(pitch);
		for (uint32_t j = 0; j < queue->berth_size; j++)
			queue->berths[i].pieces[j].iov_len = pitch;
	}
}

int kernel_berths_open(struct kernel_queue *queue) {
	for (uint32_t i = 0; i < KERNEL_ARRIVALS; i++) {
		struct kernel_berth *berth = &queue->berths[i];
		berth->frames = calloc(queue->berth_size, sizeof(*berth->frames));
		berth->pieces = calloc(queue->berth_size, sizeof(*berth->pieces));
		if (berth->frames == NULL || berth->pieces == NULL ||
		    rte_pktmbuf_alloc_bulk(queue->pool, berth->frames, queue->berth_size) != 0)
			return -1;
		for (uint32_t j = 0; j < queue->berth_size; j++)
			moor(queue, berth, j, berth->frames[j]);
		queue->arrivals[i].msg_hdr =
			(struct msghdr){.msg_iov = berth->pieces, .msg_control = &berth->control};
	}
	set_pitch(queue, queue->full);
	return 0;
}

void kernel_berths_close(struct kernel_queue *queue) {
	for (uint32_t i = 0; i < KERNEL_ARRIVALS; i++) {
		struct kernel_berth *berth = &queue->berths[i];
		if (berth->frames != NULL)
			rte_pktmbuf_free_bulk(berth->frames, queue->berth_size);
		free(berth->frames);
		free(berth->pieces);
	}
}

static void read_socket(struct kernel_queue *queue) {
	if (queue->other_streak >= PITCH_STREAK)
		set_pitch(queue, queue->other_pitch);
	for (uint32_t i = 0; i < KERNEL_ARRIVALS; i++)
		queue->arrivals[i].msg_hdr.msg_controllen = sizeof(union kernel_control);
	const int count = recvmmsg(queue->port.wake_fd, queue->arrivals, KERNEL_ARRIVALS, 0, NULL);
	queue->arrival_count = count < 0 ? 0 : count;
	queue->next_arrival = 0;
}

// The size of every datagram in a train but the last.
static uint32_t segment_size(const struct mmsghdr *arrival) {
	const struct cmsghdr *control = CMSG_FIRSTHDR(&arrival->msg_hdr);
	int size = 0;
	if (control != NULL && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO)
		memcpy(&size, CMSG_DATA(control), sizeof(size));
	return size > 0 ? (uint32_t)size : arrival->msg_len;
}

static void note_segment_size(struct kernel_queue *queue, uint32_t size) {
	if (size < queue->full / 2U || size > queue->full)
		return;
	queue->other_streak = size == queue->pitch ? 0
		: size == queue->other_pitch       ? queue->other_streak + 1
						   : 1;
	queue->other_pitch = size;
}

static void
gather(const struct kernel_queue *queue, const struct kernel_berth *berth, uint32_t offset,
       uint32_t size, char *to) {
	for (uint32_t run = 0; size > 0; offset += run, size -= run) {
		const uint32_t start = offset % queue->pitch;
		run = min_u64(size, queue->pitch - start);
		to = mempcpy(
			to, (char *)berth->pieces[offset / queue->pitch].iov_base + start, run);
	}
}

// The datagram at `offset` in a berth, or NULL. `alone` says that no other shares its mbuf.
static struct rte_mbuf *
unload(struct kernel_queue *queue, struct kernel_berth *berth, uint32_t offset, uint32_t size,
       bool alone) {
	struct rte_mbuf *frame = size <= queue->full ? rte_pktmbuf_alloc(queue->pool) : NULL;
	if (unlikely(frame == NULL)) {
		counter_add(
			&queue->port.drops[size > queue->full ? DROP_CHAINED : DROP_NO_MBUF], 1);
		return NULL;
	}
	if (likely(alone)) {
		const uint32_t index = offset / queue->pitch;
		struct rte_mbuf *fresh = frame;
		frame = berth->frames[index];
		moor(queue, berth, index, fresh);
	} else {
		gather(queue, berth, offset, size, rte_pktmbuf_mtod(frame, char *));
	}
	frame->pkt_len = frame->data_len = size;
	return frame;
}

uint16_t kernel_receive(struct port_queue *port, struct rte_mbuf **frames, uint64_t now) {
	(void)now;
	struct kernel_queue *queue = (struct kernel_queue *)port;
	if (queue->next_arrival == queue->arrival_count)
		read_socket(queue);
	uint16_t count = 0;
	while (queue->next_arrival < queue->arrival_count) {
		const struct mmsghdr *arrival = &queue->arrivals[queue->next_arrival];
		const uint32_t segment = segment_size(arrival);
		const bool alone = segment == queue->pitch ||
			(segment >= arrival->msg_len && arrival->msg_len <= queue->pitch);
		for (; queue->next_offset < arrival->msg_len; queue->next_offset += segment) {
			if (count == PORT_BURST)
				return count;
			frames[count] = unload(
				queue, &queue->berths[queue->next_arrival], queue->next_offset,
				min_u64(segment, arrival->msg_len - queue->next_offset), alone);
			count += frames[count] != NULL;
		}
		note_segment_size(queue, segment);
		queue->next_arrival++;
		queue->next_offset = 0;
	}
	return count;
}
