#include "control/lab/testbed.h"

#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "dataplane/base/units.h"
#include "drivers/host/nic.h"
#include "drivers/host/pci.h"
#include "drivers/setup/device_facts.h"

#include <cpuid.h>
#include <rte_cycles.h>
#include <rte_version.h>
#include <sys/utsname.h>

#define CPUID_HYPERVISOR 0x40000000
#define CPUID_BRAND 0x80000002
#define CPU_FOLDER "/sys/devices/system/cpu"

static json_t *known_text(const char *text) {
	return json_from_text(text[0] != '\0' ? text : NULL);
}

static json_t *known_number(int64_t number) {
	return number >= 0 ? json_integer(number) : json_null();
}

static json_t *cpu_model(void) {
	uint32_t words[13] = {0};
	for (uint32_t *at = words, leaf = CPUID_BRAND; at < words + 12; at += 4, leaf++)
		__cpuid(leaf, at[0], at[1], at[2], at[3]);
	char *text = (char *)words;
	for (size_t size = strlen(text); size > 0 && text[size - 1] == ' ';)
		text[--size] = '\0';
	return known_text(text + strspn(text, " "));
}

static json_t *hypervisor(void) {
	uint32_t words[5] = {0};
	__cpuid(1, words[0], words[1], words[2], words[3]);
	if (words[2] >> 31 == 0)
		return json_null();
	__cpuid(CPUID_HYPERVISOR, words[0], words[1], words[2], words[3]);
	return json_from_text((const char *)&words[1]);
}

static json_t *describe_machine(int cpu) {
	struct utsname system;
	uname(&system);
	struct sysfs_list nodes = sysfs_list("/sys/devices/system/node/node[0-9]*");
	json_t *machine = json_pack(
		"{so so sI so sI so ss ss so so so so}", "host", json_from_text(system.nodename),
		"cpu", cpu_model(), "tsc_hz", (json_int_t)rte_get_tsc_hz(), "hypervisor",
		hypervisor(), "numa_nodes", (json_int_t)(nodes.count > 0 ? nodes.count : 1),
		"kernel", json_from_text(system.release), "dpdk", rte_version(), "weir",
		WEIR_VERSION, "governor",
		known_text(sysfs_line(CPU_FOLDER "/cpu%d/cpufreq/scaling_governor", cpu).text),
		"cpu_khz",
		known_number(sysfs_number(CPU_FOLDER "/cpu%d/cpufreq/scaling_cur_freq", cpu)),
		"isolated_cpus", known_text(sysfs_line(CPU_FOLDER "/isolated").text),
		"numa_balancing", known_number(sysfs_number("/proc/sys/kernel/numa_balancing")));
	sysfs_list_free(&nodes);
	json_object_set_new(
		machine, "emulated",
		json_boolean(text_at_is(machine, "hypervisor", "TCGTCGTCGTCG")));
	return machine;
}

static json_t *describe_request(const struct job *job) {
	json_t *settings = job_describe_settings(job);
	json_t *asked = json_object();
	const char *name = NULL;
	json_t *value = NULL;
	json_object_foreach (settings, name, value)
		if (strstr(name, "placement.") == name)
			json_object_set(asked, strchr(name, '.') + 1, value);
	json_decref(settings);
	return asked;
}

void rig_describe_device(json_t *rig, const struct host *host) {
	const struct node *node = host_node(host);
	const struct device_facts facts = device_facts(host);
	json_t *device = json_pack(
		"{so sb so so so so so si so}", "name", json_from_text(node->device), "virtual",
		node->device_kind != DEVICE_PCI, "driver", known_text(facts.driver), "firmware",
		known_text(facts.firmware), "rx_path", known_text(facts.rx_path), "tx_path",
		known_text(facts.tx_path), "pause", known_text(facts.pause), "queues", facts.queues,
		"link_gbps",
		facts.link_speed > 0 ? json_real((double)facts.link_speed / 1e9) : json_null());
	if (node->device_kind == DEVICE_PCI) {
		const struct pci_device pci = pci_describe(nic_name(node).text);
		json_object_set_new(
			device, "pcie_width", known_number(pci.width > 0 ? pci.width : -1));
		json_object_set_new(
			device, "pcie_speed", pci.speed > 0 ? json_real(pci.speed) : json_null());
	}
	json_object_set_new(rig, "device", device);
}

json_t *rig_describe(const struct job *job, struct host *host) {
	json_t *workers = json_array();
	for (uint32_t i = 0; i < host_node(host)->worker_count; i++) {
		const struct worker_location at = host_locate(host, i);
		json_array_append_new(
			workers,
			json_pack(
				"{so so so so so so sI}", "cpu", known_number(at.cpu), "cpu_node",
				known_number(at.cpu_node), "rx_pool_node",
				known_number(at.rx_pool_node), "tx_pool_node",
				known_number(at.tx_pool_node), "state_node",
				known_number(at.state_node), "nic_node", known_number(at.nic_node),
				"page_size", (json_int_t)at.page_size));
	}
	json_t *machine = describe_machine((int)integer_at(json_array_get(workers, 0), "cpu"));
	json_t *rig = json_pack(
		"{ss so so so}", "node", host_node(host)->name, "machine", machine, "requested",
		describe_request(job), "workers", workers);
	rig_describe_device(rig, host);
	return rig;
}

void rig_attach(json_t *result, json_t *rigs) {
	bool is_virtual = false, emulated = false, guest = false, one_node = false;
	size_t index = 0;
	json_t *rig = NULL;
	json_array_foreach (rigs, index, rig) {
		const json_t *machine = json_object_get(rig, "machine");
		is_virtual |= true_at(json_object_get(rig, "device"), "virtual");
		emulated |= true_at(machine, "emulated");
		guest |= json_is_string(json_object_get(machine, "hypervisor"));
		one_node |= integer_at(machine, "numa_nodes") == 1;
	}
	const char *const sentences[] = {
		is_virtual ? "virtual device or kernel socket: this shows no DMA effect and no "
			     "NIC's limits"
			   : NULL,
		emulated ? "emulated machine: placements are real, but timings show no NUMA or DMA "
			   "effect"
			 : NULL,
		one_node ? "one NUMA node: this shows no NUMA effect" : NULL,
		guest && !emulated
			? "virtual machine: the hypervisor may move CPUs and memory unseen"
			: NULL,
	};
	json_t *caveats = json_array();
	for (size_t i = 0; i < COUNT_OF(sentences); i++)
		if (sentences[i] != NULL)
			json_array_append_new(caveats, json_string(sentences[i]));
	json_object_set_new(result, "caveats", caveats);
	json_object_set_new(result, "rig", rigs);
}

struct rig_line rig_machine_line(const json_t *rig) {
	const json_t *machine = json_object_get(rig, "machine");
	struct rig_line line;
	snprintf(
		line.text, sizeof(line.text), "%s on %s: %s, %s at %.2f GHz, Linux %s, %s",
		text_at(rig, "node"), text_at(machine, "host"),
		text_at(json_object_get(rig, "device"), "name"), text_at(machine, "cpu"),
		number_at(machine, "tsc_hz") / 1e9, text_at(machine, "kernel"),
		text_at(machine, "dpdk"));
	return line;
}

static struct human place(const json_t *worker, const char *key) {
	return json_is_integer(json_object_get(worker, key)) ? human_exact(integer_at(worker, key))
							     : (struct human){"unknown"};
}

struct rig_line rig_worker_line(const json_t *worker) {
	struct rig_line line;
	snprintf(
		line.text, sizeof(line.text),
		"CPU %s on NUMA node %s, RX pool on %s, TX pool on %s, state on %s, %s pages",
		place(worker, "cpu").text, place(worker, "cpu_node").text,
		place(worker, "rx_pool_node").text, place(worker, "tx_pool_node").text,
		place(worker, "state_node").text, human_size(integer_at(worker, "page_size")).text);
	return line;
}
