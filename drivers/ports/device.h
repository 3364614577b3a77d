// A node's way onto the network: a port queue for each worker, and what looks after them.
#pragma once

#include "dataplane/transport/port.h"
#include "drivers/host/request.h"

#include <weir.h>

struct rte_mempool;

// What a device asks of memory. Known before EAL starts.
struct device_needs {
	uint16_t room;      // bytes in an mbuf after the headroom
	uint32_t rx_frames; // mbufs that each queue may hold
	uint32_t tx_frames;
	uint64_t shared_size; // bytes outside the pools
	bool dma;             // the pools must be in EAL's hugepages
	bool pins_memory;     // the pools count against the memlock limit
	bool keeps_frames;    // its driver does not free what its rings hold when it closes
};

struct device_setup {
	const struct host_request *request; // outlives the device
	struct rte_mempool *rx_pools[NODE_WORKERS_MAX];
	struct rte_mempool *tx_pools[NODE_WORKERS_MAX];
	bool small_pages; // under any RX pool
};

struct device;

struct device_ops {
	// As host_maintain. May be NULL.
	uint64_t (*maintain)(struct device *device, uint64_t now);
	// As host_link_problem.
	const char *(*trouble)(struct device *device, uint32_t peer);
	void (*close)(struct device *device);
};

struct device {
	const struct device_ops *ops;
	struct port_queue *queues[NODE_WORKERS_MAX];
};

// The Ethernet port for this node's addresses, over a device with this MAC.
struct ethernet *device_ethernet(
	const struct host_request *request, const uint8_t *mac, bool point_to_point,
	struct weir_error *error);

// Each kind of device adds its needs to those of an mbuf that holds one frame.
void kernel_needs(const struct host_request *request, struct device_needs *needs);
struct device *kernel_open(const struct device_setup *setup, struct weir_error *error);
void memif_needs(const struct host_request *request, struct device_needs *needs);
struct device *memif_open(const struct device_setup *setup, struct weir_error *error);
void adapter_needs(const struct host_request *request, struct device_needs *needs);
struct device *adapter_open(const struct device_setup *setup, struct weir_error *error);
