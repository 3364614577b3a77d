#include "control/doctor/checks.h"

#include <inttypes.h>

#define VENDOR_INTEL 0x8086
#define BIND "sudo modprobe vfio-pci && sudo dpdk-devbind.py --bind=vfio-pci %s"

static bool driven_by(const struct pci_device *device, const char *driver) {
	return strcmp(device->driver.text, driver) == 0;
}

static bool driven_by_uio(const struct pci_device *device) {
	return driven_by(device, "igb_uio") || driven_by(device, "uio_pci_generic");
}

void check_iommu(struct checkup *checkup) {
	struct sysfs_list units = sysfs_list("/sys/class/iommu/*");
	if (units.count > 0) {
		checkup_add(checkup, CHECK_OK, "iommu", "on");
	} else if (
		sysfs_line("/sys/module/vfio/parameters/enable_unsafe_noiommu_mode").text[0] ==
		'Y') {
		checkup_add(
			checkup, CHECK_WARNING, "iommu",
			"off, and VFIO runs without one: that needs root, and a NIC can write to "
			"any memory");
	} else {
		checkup_add(
			checkup, checkup->blocked, "iommu",
			"off, and vfio-pci needs it; turn on VT-d or AMD-Vi in the firmware too, "
			"and reboot");
		checkup_fix(
			checkup,
			"echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX intel_iommu=on iommu=pt\"' "
			"| sudo tee /etc/default/grub.d/iommu.cfg && sudo update-grub");
	}
	sysfs_list_free(&units);

	// The driver's folder is there whether it is a module or built in.
	if (sysfs_allows(F_OK, "/sys/bus/pci/drivers/vfio-pci")) {
		checkup_add(checkup, CHECK_OK, "vfio", "vfio-pci is loaded");
	} else {
		checkup_add(checkup, checkup->blocked, "vfio", "vfio-pci is not loaded");
		checkup_fix(checkup, "sudo modprobe vfio-pci");
	}
}

static void advise_kernel_device(struct checkup *checkup, const struct node *node) {
	if (node != NULL)
		checkup_fix(checkup, "weir run JOB -D nodes.%s.device=kernel", node->name);
}

// VFIO takes a group only if the kernel drives none of it. False if it can never take this one.
static bool
check_group(struct checkup *checkup, const struct pci_device *nic, const struct node *node) {
	char others[512] = "";
	bool untouchable = false;
	struct sysfs_list group = sysfs_list(PCI_DEVICES "/%s/iommu_group/devices/*", nic->address);
	for (size_t i = 0; i < group.count; i++) {
		const struct pci_device other = pci_describe(sysfs_name(&group, i));
		if (strcmp(other.address, nic->address) == 0 || other.is_bridge ||
		    other.driver.text[0] == '\0' || driven_by(&other, "vfio-pci") ||
		    driven_by(&other, "pci-stub"))
			continue;
		untouchable |=
			other.carries_default_route || other.shares_with_kernel || !other.is_nic;
		const size_t used = strlen(others);
		snprintf(
			others + used, sizeof(others) - used, "%s%s", used > 0 ? " " : "",
			other.address);
	}
	sysfs_list_free(&group);
	if (others[0] == '\0')
		return true;
	checkup_add(
		checkup, checkup->blocked, "iommu-group",
		"shares group %s with %s, which the kernel %s", nic->iommu_group.text, others,
		untouchable ? "must keep; move the card to another slot, or use 'device: kernel'"
			    : "drives");
	if (untouchable)
		advise_kernel_device(checkup, node);
	else
		checkup_fix(checkup, BIND, others);
	return !untouchable;
}

static void check_vfio_access(struct checkup *checkup, const struct pci_device *nic) {
	const char *group = nic->iommu_group.text;
	if (sysfs_allows(R_OK | W_OK, "/dev/vfio/%s", group) ||
	    sysfs_allows(R_OK | W_OK, "/dev/vfio/noiommu-%s", group)) {
		checkup_add(checkup, CHECK_OK, "driver", "vfio-pci");
		return;
	}
	checkup_add(
		checkup, checkup->blocked, "driver",
		"vfio-pci, but this user cannot open /dev/vfio/%s", group);
	checkup_fix(checkup, "sudo chown \"$USER\" /dev/vfio/%s", group);
}

static void check_shared_driver(
	struct checkup *checkup, const struct pci_device *nic, const struct node *node) {
	if (strncmp(nic->driver.text, "mlx", strlen("mlx")) != 0) {
		checkup_add(
			checkup, checkup->blocked, "driver",
			"DPDK drives this NIC through its kernel driver, which it lacks");
		checkup_fix(checkup, "sudo dpdk-devbind.py --bind=mlx5_core %s", nic->address);
		return;
	}
	struct sysfs_list verbs = sysfs_list(PCI_DEVICES "/%s/infiniband_verbs/*", nic->address);
	if (verbs.count > 0) {
		checkup_add(
			checkup, CHECK_OK, "driver", "%s, which DPDK shares with the kernel",
			nic->driver.text);
	} else {
		checkup_add(
			checkup, checkup->blocked, "driver",
			"%s, but DPDK also needs its verbs device", nic->driver.text);
		checkup_fix(checkup, "sudo modprobe -a ib_uverbs %.4s_ib", nic->driver.text);
	}
	sysfs_list_free(&verbs);
	if (nic->carries_default_route) {
		checkup_add(
			checkup, checkup->blocked, "default-route",
			"%s carries the default route, and DPDK would take the traffic for its "
			"MAC; use 'device: kernel' or a virtual function",
			nic->interface.text);
		advise_kernel_device(checkup, node);
	}
}

static void
check_driver(struct checkup *checkup, const struct pci_device *nic, const struct node *node) {
	if (nic->shares_with_kernel) {
		check_shared_driver(checkup, nic, node);
	} else if (nic->carries_default_route) {
		checkup_add(
			checkup, node != NULL ? CHECK_FAILURE : CHECK_OK, "driver",
			"%s carries the default route, so it must stay with the kernel: use it as "
			"'device: kernel'",
			nic->interface.text);
		advise_kernel_device(checkup, node);
	} else if (driven_by_uio(nic)) {
		checkup_add(
			checkup, CHECK_WARNING, "driver",
			"%s, which needs root and lets the NIC write to any memory",
			nic->driver.text);
		checkup_fix(checkup, BIND, nic->address);
	} else if (!check_group(checkup, nic, node)) {
		return;
	} else if (driven_by(nic, "vfio-pci")) {
		check_vfio_access(checkup, nic);
	} else if (nic->interface.text[0] != '\0') {
		checkup_add(
			checkup, checkup->blocked, "driver",
			"%s, as %s; DPDK needs vfio-pci, which takes it from the kernel",
			nic->driver.text, nic->interface.text);
		checkup_fix(
			checkup, "sudo ip link set %s down && " BIND, nic->interface.text,
			nic->address);
	} else {
		checkup_add(
			checkup, checkup->blocked, "driver", "%s; DPDK needs vfio-pci",
			nic->driver.text[0] != '\0' ? nic->driver.text : "none");
		checkup_fix(checkup, BIND, nic->address);
	}
}

static void check_pcie(struct checkup *checkup, const struct pci_device *nic) {
	if (nic->width <= 0 || nic->speed <= 0)
		return;
	if (nic->width >= nic->max_width && nic->speed >= nic->max_speed) {
		checkup_add(
			checkup, CHECK_OK, "pcie", "x%" PRId64 " at %g GT/s", nic->width,
			nic->speed);
		return;
	}
	checkup_add(
		checkup, CHECK_WARNING, "pcie",
		"x%" PRId64 " at %g GT/s, where the card can do x%" PRId64
		" at %g GT/s; move it to a slot that can",
		nic->width, nic->speed, nic->max_width, nic->max_speed);
	checkup_fix(checkup, "sudo dmidecode --type slot");
}

// Intel's 800 series does not start without this file.
static void check_ice_package(struct checkup *checkup, const struct pci_device *nic) {
	const bool is_ice = nic->vendor == VENDOR_INTEL &&
		((nic->model >= 0x1591 && nic->model <= 0x159b) ||
	         (nic->model >= 0x188a && nic->model <= 0x189a));
	if (!is_ice)
		return;
	struct sysfs_list stock = sysfs_list("/lib/firmware/intel/ice/ddp/ice*.pkg");
	struct sysfs_list updates = sysfs_list("/lib/firmware/updates/intel/ice/ddp/ice*.pkg");
	if (stock.count + updates.count == 0) {
		checkup_add(
			checkup, checkup->blocked, "firmware",
			"the DDP package /lib/firmware/intel/ice/ddp/ice.pkg is missing");
		checkup_fix(checkup, "sudo apt-get install firmware-misc-nonfree");
	}
	sysfs_list_free(&stock);
	sysfs_list_free(&updates);
}

static void check_distance(struct checkup *checkup, const struct pci_device *nic) {
	const struct machine *machine = &checkup->survey->machine;
	struct host_layout layout;
	struct weir_error unused;
	if (machine_node_count(machine) == 1 ||
	    survey_place_beside(checkup->survey, nic->numa_node, 1, &layout, &unused) != 0)
		return;
	const int nearest = layout.workers[0].node;
	if (nic->numa_node == NUMA_UNKNOWN) {
		checkup_add(
			checkup, CHECK_WARNING, "distance",
			"the firmware does not say which NUMA node is the NIC's, so workers may be "
			"far from it");
		checkup_fix(
			checkup, "echo NODE | sudo tee " PCI_DEVICES "/%s/numa_node", nic->address);
	} else if (nearest != nic->numa_node) {
		checkup_add(
			checkup, CHECK_WARNING, "distance",
			"on NUMA node %d, but the nearest CPU that this process may use is on node "
			"%d, at distance %" PRIu64,
			nic->numa_node, nearest,
			machine_distance(machine, nic->numa_node, nearest));
		checkup_fix(checkup, "numactl --cpunodebind=%d weir run JOB", nic->numa_node);
	} else {
		checkup_add(
			checkup, CHECK_OK, "distance",
			"on NUMA node %d, where this process has CPUs", nearest);
	}
}

void check_nic(struct checkup *checkup, const struct pci_device *nic, const struct node *node) {
	check_driver(checkup, nic, node);
	check_pcie(checkup, nic);
	check_ice_package(checkup, nic);
	check_distance(checkup, nic);
}
