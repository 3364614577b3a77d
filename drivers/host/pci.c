#include "drivers/host/pci.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLASS_ETHERNET 0x0200
#define CLASS_BRIDGE 0x0604
#define VENDOR_MELLANOX 0x15b3
#define STACKING_MAX 8

// A default route is one with a mask, or a prefix length, of zero.
static bool table_has_default(const char *file, bool ipv6, const char *interface) {
	char *table = sysfs_file("/proc/net/%s", file);
	bool found = false;
	char *rest = table;
	for (const char *line; !found && (line = strsep(&rest, "\n")) != NULL;) {
		char name[32], mask[16];
		const int fields = ipv6
			? sscanf(line, "%*s %15s %*s %*s %*s %*s %*s %*s %*s %31s", mask, name)
			: sscanf(line, "%31s %*s %*s %*s %*s %*s %*s %15s", name, mask);
		found = fields == 2 && mask[strspn(mask, "0")] == '\0' &&
			strcmp(name, interface) == 0;
	}
	free(table);
	return found;
}

static bool leads_to_default_route(const char *interface, int depth) {
	bool found = table_has_default("route", false, interface) ||
		table_has_default("ipv6_route", true, interface);
	struct sysfs_list uppers = sysfs_list("/sys/class/net/%s/upper_*", interface);
	for (size_t i = 0; i < uppers.count && !found && depth < STACKING_MAX; i++)
		found = leads_to_default_route(
			sysfs_name(&uppers, i) + strlen("upper_"), depth + 1);
	sysfs_list_free(&uppers);
	return found;
}

bool interface_carries_default_route(const char *interface) {
	return leads_to_default_route(interface, 0);
}

static void find_interfaces(struct pci_device *device) {
	static const char *const folders[] = {"net", "virtio*/net", "virtfn*/net"};
	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++) {
		const bool own = strstr(folders[i], "virtfn") == NULL;
		struct sysfs_list names =
			sysfs_list(PCI_DEVICES "/%s/%s/*", device->address, folders[i]);
		for (size_t j = 0; j < names.count; j++)
			device->carries_default_route |=
				interface_carries_default_route(sysfs_name(&names, j));
		if (own && names.count > 0)
			snprintf(
				device->interface.text, sizeof(device->interface.text), "%s",
				sysfs_name(&names, 0));
		sysfs_list_free(&names);
	}
}

struct pci_device pci_describe(const char *address) {
	const int64_t kind = sysfs_number(PCI_DEVICES "/%s/class", address) >> 8;
	struct pci_device device = {
		.driver = sysfs_link(PCI_DEVICES "/%s/driver", address),
		.iommu_group = sysfs_link(PCI_DEVICES "/%s/iommu_group", address),
		.vendor = sysfs_number(PCI_DEVICES "/%s/vendor", address),
		.model = sysfs_number(PCI_DEVICES "/%s/device", address),
		.numa_node = (int)sysfs_number(PCI_DEVICES "/%s/numa_node", address),
		.width = sysfs_number(PCI_DEVICES "/%s/current_link_width", address),
		.max_width = sysfs_number(PCI_DEVICES "/%s/max_link_width", address),
		.speed = strtod(
			sysfs_line(PCI_DEVICES "/%s/current_link_speed", address).text, NULL),
		.max_speed =
			strtod(sysfs_line(PCI_DEVICES "/%s/max_link_speed", address).text, NULL),
		.is_nic = kind == CLASS_ETHERNET,
		.is_bridge = kind == CLASS_BRIDGE,
	};
	snprintf(device.address, sizeof(device.address), "%s", address);
	device.shares_with_kernel = device.vendor == VENDOR_MELLANOX;
	find_interfaces(&device);
	return device;
}

size_t pci_each_nic(void (*visit)(const struct pci_device *nic, void *context), void *context) {
	struct sysfs_list all = sysfs_list(PCI_DEVICES "/*");
	size_t count = 0;
	for (size_t i = 0; i < all.count; i++) {
		const struct pci_device device = pci_describe(sysfs_name(&all, i));
		if (device.is_nic) {
			visit(&device, context);
			count++;
		}
	}
	sysfs_list_free(&all);
	return count;
}
