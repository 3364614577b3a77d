// The kernel offers a frame in an AF_PACKET ring until the interface takes it, and the driver hides
// the refusal. So one frame that is too large for a veth's other end would block the ring for good.
// A frame larger than any that has passed goes through a plain socket instead, which drops it as a
// wire would, and the link then finds the size that passes.
#include "drivers/host/nic.h"
#include "drivers/ports/ethdev.h"

#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/socket.h>

static void try_frame(struct ethdev_queue *queue, struct rte_mbuf *frame) {
	struct ethdev_trials *trials = &queue->ethdev->trials;
	if (send(trials->socket, rte_pktmbuf_mtod(frame, void *), frame->data_len, 0) < 0) {
		trials->refused++;
	} else {
		trials->sent++;
		queue->largest_sent = frame->data_len;
	}
	rte_pktmbuf_free(frame);
}

static uint16_t send_or_try(struct nic_queue *nic, struct rte_mbuf **frames, uint16_t count) {
	struct ethdev_queue *queue = (struct ethdev_queue *)nic;
	uint16_t done = 0;
	for (uint16_t end = 0; end < count; end++) {
		if (frames[end]->data_len <= queue->largest_sent)
			continue;
		done += queue->send_to_driver(nic, frames + done, end - done);
		if (done < end)
			return done;
		try_frame(queue, frames[done++]);
	}
	return done + queue->send_to_driver(nic, frames + done, count - done);
}

int ethdev_try_sizes(struct ethdev *ethdev, struct weir_error *error) {
	const struct node *node = &ethdev->request->nodes[ethdev->request->self];
	const struct sysfs_text interface = nic_interface(node);
	// With no protocol it receives nothing.
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET, .sll_ifindex = (int)if_nametoindex(interface.text)};
	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	ethdev->trials.socket = fd;
	if (fd < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &(int){1}, sizeof(int)) != 0 ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
		return weir_fail(
			error, "cannot open a packet socket on %s: %s", interface.text,
			strerror(errno));
	for (uint32_t i = 0; i < node->worker_count; i++) {
		struct ethdev_queue *queue = &ethdev->queues[i];
		queue->send_to_driver = queue->nic.send;
		queue->nic.send = send_or_try;
	}
	return 0;
}
