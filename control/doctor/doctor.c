#include "control/doctor/checks.h"
#include "drivers/host/nic.h"

// Enough for a few workers, when there is no job to size.
#define TYPICAL_MEMORY (256 * MIB)

static void check_listed_nic(const struct pci_device *nic, void *context) {
	struct checkup *checkup = context;
	checkup->subject = nic->address;
	check_nic(checkup, nic, NULL);
}

static void examine_host(struct checkup *checkup) {
	const struct machine *machine = &checkup->survey->machine;
	checkup->subject = "host";
	checkup->blocked = CHECK_WARNING;
	const cpu_set_t cpus = machine_allowed_cpus(machine);
	check_governor(checkup, &cpus);
	for (hwloc_obj_t node = NULL; (node = machine_next_node(machine, node)) != NULL;) {
		const int number = machine_node_count(machine) > 1 ? (int)node->os_index : -1;
		const uint64_t page_size =
			pages_free(number, PAGE_GIGANTIC) > 0 ? PAGE_GIGANTIC : PAGE_HUGE;
		check_hugepages(checkup, CHECK_WARNING, number, page_size, TYPICAL_MEMORY);
	}
	check_memlock(checkup, TYPICAL_MEMORY);
	check_socket_buffers(checkup);
	check_iommu(checkup);
	if (pci_each_nic(check_listed_nic, checkup) == 0)
		checkup_add(
			checkup, CHECK_OK, "nics",
			"no PCI NIC; 'device: kernel' and 'device: memif' need none");
}

static void check_placement(struct checkup *checkup, const struct host_layout *layout) {
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	for (uint32_t i = 0; i < layout->worker_count; i++)
		CPU_SET(layout->workers[i].cpu, &cpus);
	for (uint32_t i = 0; i < layout->note_count; i++) {
		checkup_add(checkup, CHECK_WARNING, "placement", "%s", layout->notes[i]);
		checkup_fix(checkup, "weir topology JOB");
	}
	if (layout->note_count == 0)
		checkup_add(
			checkup, CHECK_OK, "placement",
			"each worker has a core of its own, beside its memory");
	check_governor(checkup, &cpus);
}

static void check_memory(struct checkup *checkup, const struct pools *pools) {
	const uint64_t page_size = pools_hugepage_size(pools);
	const bool must = pools->needs.dma || pools->page_size > PAGE_SMALL;
	for (uint32_t i = 0; i < pools->count && pools->page_size != PAGE_SMALL; i++) {
		const int node = pools->all[i].node;
		uint32_t first = 0;
		while (pools->all[first].node != node)
			first++;
		if (first == i)
			check_hugepages(
				checkup, must ? CHECK_FAILURE : CHECK_WARNING, node, page_size,
				pools_size(pools, node, page_size));
	}
	if (pools->needs.pins_memory)
		check_memlock(checkup, pools_size(pools, -1, page_size));
}

static void check_device(struct checkup *checkup, const struct node *node) {
	struct weir_error error;
	if (nic_check(node, checkup->survey->job->settings.network.mtu, &error) != 0) {
		checkup_add_error(checkup, CHECK_FAILURE, "device", &error);
		return;
	}
	checkup_add(checkup, CHECK_OK, "device", "%s", node->device);
	if (nic_address_is_shared(node, &error))
		checkup_add_error(checkup, CHECK_WARNING, "address", &error);
	if (node->device_kind == DEVICE_KERNEL)
		check_socket_buffers(checkup);
	if (node->device_kind != DEVICE_PCI)
		return;
	const struct pci_device nic = pci_describe(nic_name(node).text);
	if (!nic.shares_with_kernel && strstr(nic.driver.text, "uio") == NULL)
		check_iommu(checkup);
	check_nic(checkup, &nic, node);
}

static void examine_node(struct checkup *checkup, uint32_t index) {
	const struct survey *survey = checkup->survey;
	const struct node *node = &survey->job->nodes[index];
	checkup->subject = node->name;
	checkup->blocked = CHECK_FAILURE;
	check_device(checkup, node);

	struct host_layout layout;
	struct pools pools;
	struct weir_error error;
	if (survey_place_node(survey, index, &layout, &error) != 0 ||
	    survey_size_pools(survey, index, &layout, &pools, &error) != 0 ||
	    (pools_check(&pools, &error) != 0 && error.fault == WEIR_REJECTED)) {
		checkup_add_error(checkup, CHECK_FAILURE, "placement", &error);
		checkup_fix(checkup, "weir topology");
		return;
	}
	check_placement(checkup, &layout);
	check_memory(checkup, &pools);
}

json_t *doctor_examine(const struct survey *survey) {
	struct checkup checkup = {.survey = survey, .checks = json_array()};
	if (survey->job == NULL)
		examine_host(&checkup);
	for (uint32_t i = 0; survey->job != NULL && i < survey->job->node_count; i++)
		if (survey_covers(survey, i))
			examine_node(&checkup, i);
	return json_pack("{sb so}", "ok", !checkup.failed, "checks", checkup.checks);
}
