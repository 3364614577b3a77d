// The kernel retries a frame in an AF_PACKET ring until the interface accepts it, and DPDK's driver
// hides the refusal. So one frame that is too large for the interface would block the ring for
// good. A frame larger than any sent so far therefore goes through a plain packet socket, which
// drops a refused frame as a wire would. The transport then finds the size that passes.
#include "drivers/host/nic.h"
#include "drivers/ports/ethdev.h"

#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/socket.h>

static void send_probe(struct ethdev_queue *queue, struct rte_mbuf *frame) {
	struct size_probes *size_probes = &queue->ethdev->size_probes;
	if (send(size_probes->socket, rte_pktmbuf_mtod(frame, void *), frame->data_len, 0) < 0) {
		size_probes->refused++;
	} else {
		size_probes->sent++;
		queue->largest_sent = frame->data_len;
	}
	rte_pktmbuf_free(frame);
}

static uint16_t send_or_probe(struct nic_queue *nic, struct rte_mbuf **frames, uint16_t count) {
	struct ethdev_queue *queue = (struct ethdev_queue *)nic;
	uint16_t done = 0;
	for (uint16_t end = 0; end < count; end++) {
		if (frames[end]->data_len <= queue->largest_sent)
			continue;
		done += queue->send_to_driver(nic, frames + done, end - done);
		if (done < end)
			return done;
		send_probe(queue, frames[done++]);
	}
	return done + queue->send_to_driver(nic, frames + done, count - done);
}

int ethdev_probe_sizes(struct ethdev *ethdev, struct weir_error *error) {
	const struct node *node = &ethdev->request->nodes[ethdev->request->self];
	const struct sysfs_text interface = nic_interface(node);
	// With no protocol it receives nothing.
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET, .sll_ifindex = (int)if_nametoindex(interface.text)};
	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	ethdev->size_probes.socket = fd;
	if (fd < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &(int){1}, sizeof(int)) != 0 ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
		return weir_fail(
			error, "cannot open a packet socket on %s: %s", interface.text,
			strerror(errno));
	for (uint32_t i = 0; i < node->worker_count; i++) {
		struct ethdev_queue *queue = &ethdev->queues[i];
		queue->send_to_driver = queue->nic.send;
		queue->nic.send = send_or_probe;
	}
	return 0;
}
