#include "drivers/ports/device.h"

#include "dataplane/ethernet/ethernet.h"

#include <rte_common.h>
#include <string.h>

static const struct {
	void (*needs)(const struct host_request *request, struct device_needs *needs);
	struct device *(*open)(const struct device_setup *setup, struct weir_error *error);
} kinds[] = {
	[DEVICE_KERNEL] = {kernel_needs, kernel_open},
	[DEVICE_MEMIF] = {memif_needs, memif_open},
	[DEVICE_VIRTUAL] = {adapter_needs, adapter_open},
	[DEVICE_PCI] = {adapter_needs, adapter_open},
};

struct device_needs device_needs(const struct host_request *request) {
	const enum device_kind kind = request->nodes[request->self].device_kind;
	struct device_needs needs = {
		.room = RTE_ALIGN_CEIL(request->mtu + ETHERNET_HEADER_MAX, RTE_CACHE_LINE_SIZE),
	};
	if (kind != DEVICE_NONE)
		kinds[kind].needs(request, &needs);
	return needs;
}

struct device *device_open(const struct device_setup *setup, struct weir_error *error) {
	const struct host_request *request = setup->request;
	return kinds[request->nodes[request->self].device_kind].open(setup, error);
}

struct ethernet *device_ethernet(
	const struct host_request *request, const uint8_t *mac, bool point_to_point,
	struct weir_error *error) {
	const struct node *node = &request->nodes[request->self];
	uint32_t ips[NODES_MAX];
	for (uint32_t i = 0; i < request->node_count; i++)
		ips[i] = request->nodes[i].ip;
	struct ethernet_config config = {
		.ip = node->ip,
		.prefix = node->prefix,
		.gateway = node->gateway,
		.vlan = node->vlan,
		.udp = node->udp,
		.queue_count = node->worker_count,
		.mtu = request->mtu,
		.point_to_point = point_to_point,
		.node_count = request->node_count,
		.node_ips = ips,
		.tester_mac = request->tester_mac,
	};
	memcpy(config.mac, mac, sizeof(config.mac));
	return ethernet_new(&config, error);
}
