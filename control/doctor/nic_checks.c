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

void check_iommu(struct doctor *doctor) {
	if (sysfs_count("/sys/class/iommu/*") > 0)
		check_add(doctor, CHECK_OK, "iommu", "on");
	else if (
		sysfs_line("/sys/module/vfio/parameters/enable_unsafe_noiommu_mode").text[0] == 'Y')
		check_add(
			doctor, CHECK_WARNING, "iommu",
			"off, and VFIO runs without one: that needs root, and a NIC can write to "
			"any memory");
	else
		check_add(
			doctor, doctor->blocked, "iommu",
			"off, and vfio-pci needs it; turn on VT-d or AMD-Vi in the firmware too, "
			"and reboot" ERROR_FIX
			"echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX intel_iommu=on iommu=pt\"' "
			"| sudo tee /etc/default/grub.d/iommu.cfg && sudo update-grub");

	// The driver's folder is there whether it is a module or built in.
	if (sysfs_allows(F_OK, "/sys/bus/pci/drivers/vfio-pci"))
		check_add(doctor, CHECK_OK, "vfio", "vfio-pci is loaded");
	else
		check_add(
			doctor, doctor->blocked, "vfio",
			"vfio-pci is not loaded" ERROR_FIX "sudo modprobe vfio-pci");
}

// The end of a check's text: for a job's node, how to run it on the kernel port instead.
static struct text_line kernel_fix(const struct node *node) {
	if (node == NULL)
		return (struct text_line){""};
	return line_format(ERROR_FIX "weir run JOB -D nodes.%s.device=kernel", node->name);
}

// VFIO can use an IOMMU group only if no device in it has a kernel driver. Returns false if that is
// impossible, because the kernel must keep one of them.
static bool
check_group(struct doctor *doctor, const struct pci_device *nic, const struct node *node) {
	struct text_line others = {""};
	bool kernel_must_keep = false;
	struct sysfs_list group = sysfs_list(PCI_DEVICES "/%s/iommu_group/devices/*", nic->address);
	for (size_t i = 0; i < group.count; i++) {
		const struct pci_device other = pci_describe(sysfs_name(&group, i));
		if (strcmp(other.address, nic->address) == 0 || other.is_bridge ||
		    other.driver.text[0] == '\0' || driven_by(&other, "vfio-pci") ||
		    driven_by(&other, "pci-stub"))
			continue;
		kernel_must_keep |=
			other.carries_default_route || other.shares_with_kernel || !other.is_nic;
		others = line_format("%s%s%s", others.text, *others.text ? " " : "", other.address);
	}
	sysfs_list_free(&group);
	if (others.text[0] == '\0')
		return true;
	const struct text_line advice = kernel_must_keep
		? line_format(
			  "must keep; move the card to another slot, or use 'device: kernel'%s",
			  kernel_fix(node).text)
		: line_format("drives" ERROR_FIX BIND, others.text);
	check_add(
		doctor, doctor->blocked, "iommu-group",
		"shares group %s with %s, which the kernel %s", nic->iommu_group.text, others.text,
		advice.text);
	return !kernel_must_keep;
}

static void check_vfio_access(struct doctor *doctor, const struct pci_device *nic) {
	const char *group = nic->iommu_group.text;
	if (sysfs_allows(R_OK | W_OK, "/dev/vfio/%s", group) ||
	    sysfs_allows(R_OK | W_OK, "/dev/vfio/noiommu-%s", group))
		check_add(doctor, CHECK_OK, "driver", "vfio-pci");
	else
		check_add(
			doctor, doctor->blocked, "driver",
			"vfio-pci, but this user cannot open /dev/vfio/%s" ERROR_FIX
			"sudo chown \"$USER\" /dev/vfio/%s",
			group, group);
}

static void
check_shared_driver(struct doctor *doctor, const struct pci_device *nic, const struct node *node) {
	if (strncmp(nic->driver.text, "mlx", strlen("mlx")) != 0) {
		check_add(
			doctor, doctor->blocked, "driver",
			"DPDK drives this NIC through its kernel driver, which it lacks" ERROR_FIX
			"sudo dpdk-devbind.py --bind=mlx5_core %s",
			nic->address);
		return;
	}
	if (sysfs_count(PCI_DEVICES "/%s/infiniband_verbs/*", nic->address) > 0)
		check_add(
			doctor, CHECK_OK, "driver", "%s, which DPDK shares with the kernel",
			nic->driver.text);
	else
		check_add(
			doctor, doctor->blocked, "driver",
			"%s, but DPDK also needs its verbs device" ERROR_FIX
			"sudo modprobe -a ib_uverbs %.4s_ib",
			nic->driver.text, nic->driver.text);
	if (nic->carries_default_route)
		check_add(
			doctor, doctor->blocked, "default-route",
			"%s carries the default route, and DPDK would take the traffic for its "
			"MAC; use 'device: kernel' or a virtual function%s",
			nic->interface.text, kernel_fix(node).text);
}

static void
check_driver(struct doctor *doctor, const struct pci_device *nic, const struct node *node) {
	if (nic->shares_with_kernel) {
		check_shared_driver(doctor, nic, node);
	} else if (nic->carries_default_route) {
		check_add(
			doctor, node != NULL ? CHECK_FAILURE : CHECK_OK, "driver",
			"%s carries the default route, so it must stay with the kernel: use it as "
			"'device: kernel'%s",
			nic->interface.text, kernel_fix(node).text);
	} else if (driven_by_uio(nic)) {
		check_add(
			doctor, CHECK_WARNING, "driver",
			"%s, which needs root and lets the NIC write to any memory" ERROR_FIX BIND,
			nic->driver.text, nic->address);
	} else if (!check_group(doctor, nic, node)) {
		return;
	} else if (driven_by(nic, "vfio-pci")) {
		check_vfio_access(doctor, nic);
	} else if (nic->interface.text[0] != '\0') {
		check_add(
			doctor, doctor->blocked, "driver",
			"%s, as %s; DPDK needs vfio-pci, which takes it from the kernel" ERROR_FIX
			"sudo ip link set %s down && " BIND,
			nic->driver.text, nic->interface.text, nic->interface.text, nic->address);
	} else {
		check_add(
			doctor, doctor->blocked, "driver", "%s; DPDK needs vfio-pci" ERROR_FIX BIND,
			nic->driver.text[0] != '\0' ? nic->driver.text : "none", nic->address);
	}
}

static void check_pcie(struct doctor *doctor, const struct pci_device *nic) {
	if (nic->width <= 0 || nic->speed <= 0)
		return;
	if (nic->width >= nic->max_width && nic->speed >= nic->max_speed)
		check_add(
			doctor, CHECK_OK, "pcie", "x%" PRId64 " at %g GT/s", nic->width,
			nic->speed);
	else
		check_add(
			doctor, CHECK_WARNING, "pcie",
			"x%" PRId64 " at %g GT/s, where the card can do x%" PRId64
			" at %g GT/s; move it to a slot that can" ERROR_FIX
			"sudo dmidecode --type slot",
			nic->width, nic->speed, nic->max_width, nic->max_speed);
}

// Intel's 800 series does not start without this file.
static void check_ice_package(struct doctor *doctor, const struct pci_device *nic) {
	const bool is_ice = nic->vendor == VENDOR_INTEL &&
		((nic->model >= 0x1591 && nic->model <= 0x159b) ||
	         (nic->model >= 0x188a && nic->model <= 0x189a));
	if (is_ice && sysfs_count("/lib/firmware/intel/ice/ddp/ice*.pkg") == 0 &&
	    sysfs_count("/lib/firmware/updates/intel/ice/ddp/ice*.pkg") == 0)
		check_add(
			doctor, doctor->blocked, "firmware",
			"the DDP package /lib/firmware/intel/ice/ddp/ice.pkg is missing" ERROR_FIX
			"sudo apt-get install firmware-misc-nonfree");
}

static void check_distance(struct doctor *doctor, const struct pci_device *nic) {
	const struct machine *machine = &doctor->survey->machine;
	struct host_layout layout;
	struct weir_error unused;
	if (machine_node_count(machine) == 1 ||
	    survey_place_beside(doctor->survey, nic->numa_node, 1, &layout, &unused) != 0)
		return;
	const int nearest = layout.workers[0].node;
	if (nic->numa_node == NUMA_UNKNOWN)
		check_add(
			doctor, CHECK_WARNING, "distance",
			"the firmware does not say which NUMA node is the NIC's, so workers may be "
			"far from it" ERROR_FIX "echo NODE | sudo tee " PCI_DEVICES "/%s/numa_node",
			nic->address);
	else if (nearest != nic->numa_node)
		check_add(
			doctor, CHECK_WARNING, "distance",
			"on NUMA node %d, but the nearest CPU that this process may use is on node "
			"%d, at distance %" PRIu64 ERROR_FIX
			"numactl --cpunodebind=%d weir run JOB",
			nic->numa_node, nearest, machine_distance(machine, nic->numa_node, nearest),
			nic->numa_node);
	else
		check_add(
			doctor, CHECK_OK, "distance",
			"on NUMA node %d, where this process has CPUs", nearest);
}

void check_nic(struct doctor *doctor, const struct pci_device *nic, const struct node *node) {
	check_driver(doctor, nic, node);
	check_pcie(doctor, nic);
	check_ice_package(doctor, nic);
	check_distance(doctor, nic);
}
