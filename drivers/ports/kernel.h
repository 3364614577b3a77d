// The port over the kernel's UDP stack: one socket for each worker. Runs of frames cross the
// stack as single large packets (GSO and GRO), which this code calls trains.
#pragma once

#include "dataplane/base/units.h"
#include "drivers/ports/device.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <rte_mbuf.h>

#define KERNEL_SOCKET_BUFFER (8 * MIB)
#define KERNEL_STAGED_MAX (4 * PORT_BURST)
#define KERNEL_ARRIVALS 8   // trains taken by one system call
#define KERNEL_TRAIN_MAX 64 // frames
#define KERNEL_TRAIN_BYTES (UINT16_MAX - PORT_IP_UDP_SIZE)

union kernel_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

// Where a train lands: mbufs that each take `pitch` bytes, so that a train of datagrams of that
// size needs no copy.
struct kernel_berth {
	struct rte_mbuf **frames;
	struct iovec *pieces;
	union kernel_control control;
};

struct kernel_staged {
	struct rte_mbuf *frame;
	struct port_route route;
};

struct kernel_queue {
	struct port_queue port; // its wake_fd is the socket
	const struct node *nodes;
	struct rte_mempool *pool;
	uint16_t full; // the largest datagram

	uint32_t berth_size;
	uint16_t pitch;        // from half of `full` up
	uint16_t other_pitch;  // that the latest trains would have suited,
	uint32_t other_streak; // and how many in a row
	struct kernel_berth berths[KERNEL_ARRIVALS];
	struct mmsghdr arrivals[KERNEL_ARRIVALS];
	uint32_t arrival_count;
	uint32_t next_arrival; // with next_offset: the first byte not yet handed out
	uint32_t next_offset;

	bool segments;            // whether the kernel will split a train
	_Atomic int last_failure; // an errno value, 0 after a send that worked
	_Atomic uint32_t failed_node;
	uint32_t staged_count;
	uint32_t stale_count; // of those, the ones that an earlier flush has left
	struct kernel_staged staged[KERNEL_STAGED_MAX];
} __rte_cache_aligned;

static inline uint32_t kernel_train_pieces(uint32_t pitch) {
	return (KERNEL_TRAIN_BYTES + pitch - 1) / pitch;
}

static inline uint32_t kernel_berth_size(uint32_t mtu) {
	return kernel_train_pieces((mtu - PORT_IP_UDP_SIZE) / 2);
}

int kernel_berths_open(struct kernel_queue *queue);
void kernel_berths_close(struct kernel_queue *queue);
uint16_t kernel_receive(struct port_queue *port, struct rte_mbuf **frames, uint64_t now);

uint16_t kernel_room(struct port_queue *port);
void kernel_send(
	struct port_queue *port, const struct port_route *route, struct rte_mbuf **frames,
	uint16_t count, uint64_t now);
uint64_t kernel_flush(struct port_queue *port, uint64_t now);
