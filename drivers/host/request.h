// What a job asks of the machine that runs one of its nodes.
#pragma once

#include "dataplane/graph/node.h"

// A NUMA node's number, or one of these.
enum { PLACE_NEAR = -1, PLACE_FAR = -2 };

struct placement {
	int workers;
	int rx_pool;
	int tx_pool;
	int state;
	uint64_t page_size; // 0 lets weir choose
};

// What its pointers refer to must outlive the host, except for `frames`.
struct host_request {
	const char *job_name;
	const char *job_identity; // the same on all nodes of a job, different for other jobs
	const struct node *nodes;
	uint32_t node_count;
	uint32_t self;
	uint32_t mtu;
	struct placement placement;
	// For each worker, the most mbufs that it holds at once. The host adds what the device's
	// rings, the port's staging and the pool's caches need.
	const uint32_t *frames;
	const uint8_t *tester_mac; // as in ethernet_config
};
