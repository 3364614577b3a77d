// The machine's PCI network devices, as sysfs describes them.
#pragma once

#include "drivers/os/sysfs.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

struct pci_device {
	char address[32];
	struct sysfs_text driver;      // empty if it has none
	struct sysfs_text interface;   // the kernel's name for it, if any
	struct sysfs_text iommu_group; // empty without an IOMMU
	int64_t vendor, model;
	int numa_node; // -1 if unknown
	// PCIe lanes and GT/s, now and at best; 0 or less if unknown.
	int64_t width, max_width;
	double speed, max_speed;
	bool is_nic;
	bool is_bridge;
	bool shares_with_kernel; // DPDK drives it through its kernel driver, as with mlx5
	// Directly, or through a bond, bridge, VLAN or virtual function on top of it.
	bool carries_default_route;
};

// Directly, or through an interface on top of it.
bool interface_carries_default_route(const char *interface);

struct pci_device pci_describe(const char *address);
// Calls `visit` for each NIC, in the order of their addresses, and returns how many there are.
size_t pci_each_nic(void (*visit)(const struct pci_device *nic, void *context), void *context);
