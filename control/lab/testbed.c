#include "control/lab/testbed.h"

#include "control/base/human.h"
#include "control/base/json.h"
#include "control/lab/usage.h"
#include "dataplane/base/units.h"
#include "drivers/host/machine.h"
#include "drivers/host/nic.h"
#include "drivers/host/pci.h"
#include "drivers/setup/device_facts.h"

#include <rte_cycles.h>
#include <rte_version.h>
#include <sys/utsname.h>

#define CPU_FOLDER "/sys/devices/system/cpu"

json_t *testbed_describe_machine(int cpu) {
	struct utsname system;
	uname(&system);
	const size_t nodes = sysfs_count("/sys/devices/system/node/node[0-9]*");
	json_t *machine = json_pack(
		"{so so sI so sI so ss ss so so so so}", "host", json_from_text(system.nodename),
		"cpu", json_null_if_empty(machine_cpu_model().text), "tsc_hz",
		(json_int_t)rte_get_tsc_hz(), "hypervisor",
		json_null_if_empty(machine_hypervisor().text), "numa_nodes",
		(json_int_t)max_u64(nodes, 1), "kernel", json_from_text(system.release), "dpdk",
		rte_version(), "weir", WEIR_VERSION, "governor",
		json_null_if_empty(
			sysfs_line(CPU_FOLDER "/cpu%d/cpufreq/scaling_governor", cpu).text),
		"cpu_khz",
		json_null_if_negative(
			sysfs_number(CPU_FOLDER "/cpu%d/cpufreq/scaling_cur_freq", cpu)),
		"isolated_cpus", json_null_if_empty(sysfs_line(CPU_FOLDER "/isolated").text),
		"numa_balancing",
		json_null_if_negative(sysfs_number("/proc/sys/kernel/numa_balancing")));
	json_object_set_new(machine, "emulated", json_boolean(machine_is_emulated()));
	return machine;
}

static json_t *describe_request(const struct job *job) {
	json_t *settings = job_describe_settings(job), *asked = json_object();
	JSON_EACH_KEY (name, settings)
		if (strstr(name, "placement.") == name)
			json_object_set(
				asked, strchr(name, '.') + 1, json_object_get(settings, name));
	json_decref(settings);
	return asked;
}

void testbed_describe_device(json_t *testbed, const struct host *host) {
	const struct node *node = host_node(host);
	const struct device_facts facts = device_facts(host);
	json_t *device = json_pack(
		"{so sb so so so so so si so}", "name", json_from_text(node->device), "virtual",
		node->device_kind != DEVICE_PCI, "driver", json_null_if_empty(facts.driver),
		"firmware", json_null_if_empty(facts.firmware), "rx_path",
		json_null_if_empty(facts.rx_path), "tx_path", json_null_if_empty(facts.tx_path),
		"pause", json_null_if_empty(facts.pause), "queues", facts.queues, "link_gbps",
		json_null_unless_positive((double)facts.link_speed / 1e9));
	json_object_set_new(device, "steering", json_from_text(facts.steering));
	if (node->device_kind == DEVICE_PCI) {
		set_integer(device, "mtu", facts.mtu);
		set_integer(device, "rx_ring", facts.rx_ring);
		set_integer(device, "tx_ring", facts.tx_ring);
		const struct pci_device pci = pci_describe(nic_name(node).text);
		json_object_set_new(
			device, "pcie_width",
			json_null_if_negative(pci.width > 0 ? pci.width : -1));
		json_object_set_new(device, "pcie_speed", json_null_unless_positive(pci.speed));
	}
	json_object_set_new(testbed, "device", device);
}

json_t *testbed_describe(const struct job *job, struct host *host) {
	json_t *workers = json_array();
	for (uint32_t i = 0; i < host_node(host)->worker_count; i++) {
		const struct worker_location at = host_locate(host, i);
		json_array_append_new(
			workers,
			json_pack(
				"{so so so so so so so sI}", "cpu", json_null_if_negative(at.cpu),
				"l3_group", json_null_if_negative(at.l3_group), "cpu_node",
				json_null_if_negative(at.cpu_node), "rx_pool_node",
				json_null_if_negative(at.rx_pool_node), "tx_pool_node",
				json_null_if_negative(at.tx_pool_node), "state_node",
				json_null_if_negative(at.state_node), "nic_node",
				json_null_if_negative(at.nic_node), "page_size",
				(json_int_t)at.page_size));
	}
	json_t *machine =
		testbed_describe_machine((int)integer_at(json_array_get(workers, 0), "cpu"));
	json_t *testbed = json_pack(
		"{ss so so so}", "node", host_node(host)->name, "machine", machine, "requested",
		describe_request(job), "workers", workers);
	testbed_describe_device(testbed, host);
	json_object_set_new(
		json_object_get(testbed, "device"), "name",
		json_from_text(job_path_name(job, host_node(host))));
	host_open_meters(host);
	json_object_set_new(testbed, "counters", usage_describe_counters(host_meter(host, 0)));
	return testbed;
}

void testbed_attach(json_t *result, json_t *testbeds) {
	bool is_virtual = false, emulated = false, guest = false, one_node = false;
	JSON_EACH (testbed, testbeds) {
		const json_t *machine = json_object_get(testbed, "machine");
		is_virtual |= true_at(json_object_get(testbed, "device"), "virtual");
		emulated |= true_at(machine, "emulated");
		guest |= json_is_string(json_object_get(machine, "hypervisor"));
		one_node |= integer_at(machine, "numa_nodes") == 1;
	}
	json_t *caveats = json_pack(
		"[s* s* s* s*]",
		is_virtual ? "virtual device or kernel socket: this shows no DMA effect and no "
			     "NIC's limits"
			   : NULL,
		emulated ? "emulated machine: placements are real, but timings show no NUMA or DMA "
			   "effect"
			 : NULL,
		one_node ? "one NUMA node: this shows no NUMA effect" : NULL,
		guest && !emulated
			? "virtual machine: the hypervisor may move CPUs and memory unseen"
			: NULL);
	json_object_set_new(result, "caveats", caveats);
	json_object_set_new(result, "rig", testbeds);
}

struct text_line testbed_machine_line(const json_t *testbed) {
	const json_t *machine = json_object_get(testbed, "machine");
	return line_format(
		"%s on %s: %s, %s at %.2f GHz, Linux %s, %s", text_at(testbed, "node"),
		text_at(machine, "host"), text_at(json_object_get(testbed, "device"), "name"),
		text_at(machine, "cpu"), number_at(machine, "tsc_hz") / 1e9,
		text_at(machine, "kernel"), text_at(machine, "dpdk"));
}

static struct human place(const json_t *worker, const char *key) {
	return json_is_integer(json_object_get(worker, key)) ? human_exact(integer_at(worker, key))
							     : (struct human){"unknown"};
}

struct text_line testbed_worker_line(const json_t *worker) {
	return line_format(
		"CPU %s in L3 group %s on NUMA node %s, RX pool on %s, TX pool on %s, state on %s, "
		"%s pages",
		place(worker, "cpu").text, place(worker, "l3_group").text,
		place(worker, "cpu_node").text, place(worker, "rx_pool_node").text,
		place(worker, "tx_pool_node").text, place(worker, "state_node").text,
		human_size(integer_at(worker, "page_size")).text);
}
