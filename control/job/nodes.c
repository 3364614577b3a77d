#include "control/job/address.h"
#include "control/job/loader.h"
#include "dataplane/transport/port.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PREFIX = 24, CPU_NUMBER_MAX = 8191 };
#define MEMIF_FIRST_IP UINT32_C(0xc6120001) // 198.18.0.1, of the range kept for benchmarks

enum { NAME, ADDRESS, DEVICE, WORKERS, CPUS, GATEWAY, VLAN, EAL, KEY_COUNT };

static const struct weir_option keys[KEY_COUNT + 1] = {
	[NAME] = {"name"},
	[ADDRESS] = {"address"},
	[DEVICE] = {"device", WEIR_TEXT, "kernel"},
	[WORKERS] = {"workers", WEIR_INTEGER, "1", .min = 1, .max = NODE_WORKERS_MAX},
	[CPUS] = {"cpus"},
	[GATEWAY] = {"gateway"},
	[VLAN] = {"vlan", WEIR_INTEGER, .max = 4094},
	[EAL] = {"eal"},
};

static int
read_device(struct node *node, const struct option_value *device, struct weir_error *error) {
#define HEX "[[:xdigit:]]"
	static const struct {
		const char *pattern;
		enum device_kind kind;
	} forms[] = {
		{"kernel", DEVICE_KERNEL},
		{"memif", DEVICE_MEMIF},
		{"?(+(" HEX "):)" HEX HEX ":" HEX HEX ".[0-7]?(,*)", DEVICE_PCI},
		{"@(net|eth|virtio)_?*", DEVICE_VIRTUAL},
	};
	node->device = device->text;
	for (size_t i = 0; i < COUNT_OF(forms) && strlen(device->text) < KIB; i++) {
		node->device_kind = forms[i].kind;
		if (fnmatch(forms[i].pattern, device->text, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			return 0;
	}
	return weir_reject(
		error,
		"%s: unknown device \"%.256s\"; use kernel, memif, a PCI address such as "
		"0000:3b:00.0, or a DPDK virtual device such as net_af_packet0,iface=eth1",
		device->origin, device->text);
}

// How many CPUs a list such as "2-5,8" names; 0 if it is not such a list or names one twice.
static uint32_t count_cpus(const char *list) {
	bool named[CPU_NUMBER_MAX + 1] = {0};
	uint32_t count = 0;
	for (char *end = NULL;; list = end + 1) {
		if (strspn(list, "0123456789") == 0)
			return 0;
		unsigned long first = strtoul(list, &end, 10);
		unsigned long last = *end == '-' && strspn(end + 1, "0123456789") > 0
			? strtoul(end + 1, &end, 10)
			: first;
		if (first > last || last > CPU_NUMBER_MAX)
			return 0;
		for (; first <= last; first++, count++) {
			if (named[first])
				return 0;
			named[first] = true;
		}
		if (*end != ',')
			return *end == '\0' ? count : 0;
	}
}

// Brings `cpus: [2, 3]` and `cpus: 2, 3` to the one form, "2,3".
static int normalise_cpus(struct loader *loader, struct doc_node *cpus) {
	if (cpus == NULL || (cpus->kind != DOC_LIST && cpus->kind != DOC_TEXT))
		return 0;
	char *list = loader_alloc(loader, KIB + 1, 1);
	if (list == NULL)
		return -1;
	bool listed = cpus->kind == DOC_LIST;
	size_t size = 0;
	for (const struct doc_node *part = listed ? cpus->first : cpus; part != NULL;
	     part = listed ? part->next : NULL) {
		if (doc_require_text(part, loader->error) < 0)
			return -1;
		if (size + strlen(part->text) >= KIB)
			return weir_reject(
				loader->error, "%s: cpus is over the limit of 1 KiB", cpus->origin);
		if (size > 0)
			list[size++] = ',';
		for (const char *at = part->text; *at != '\0'; at++)
			if (*at != ' ' || (size > 0 && list[size - 1] != ','))
				list[size++] = *at;
	}
	cpus->kind = DOC_TEXT;
	cpus->text = list;
	return 0;
}

static int
read_workers(struct node *node, const struct option_value *values, struct weir_error *error) {
	node->worker_count = values[WORKERS].integer;
	node->cpus = values[CPUS].text;
	if (node->cpus == NULL)
		return 0;
	origin where = values[CPUS].origin;
	uint32_t count = count_cpus(node->cpus);
	if (count == 0)
		return weir_reject(
			error,
			"%s: cpus: \"%.256s\" is not a list of different CPUs, such as 2-5,8",
			where, node->cpus);
	if (values[WORKERS].origin == NULL)
		node->worker_count = count;
	if (node->worker_count > NODE_WORKERS_MAX)
		return weir_reject(
			error, "%s: the limit is %d workers on a node", where, NODE_WORKERS_MAX);
	if (node->worker_count > count)
		return weir_reject(
			error, "%s: %u workers need a CPU each, but cpus names %u", where,
			node->worker_count, count);
	return 0;
}

static bool is_host(uint32_t ip) {
	return ip >> 24 != 0 && ip >> 24 < 224;
}

static int
read_address(struct node *node, const struct option_value *values, struct weir_error *error) {
	const struct option_value *given = &values[ADDRESS];
	struct address address = {0, DEFAULT_PREFIX, PORT_DEFAULT_UDP};
	if (given->text != NULL && (!address_parse(given->text, &address) || !is_host(address.ip)))
		return weir_reject(
			error,
			"%s: address: \"%.256s\" is not a host's IPv4 address, written "
			"IP[/prefix][:port]",
			given->origin, given->text);
	if (address.port + node->worker_count - 1 > UINT16_MAX)
		return weir_reject(
			error, "%s: %u workers need a port each from %u on, and ports end at 65535",
			given->origin, node->worker_count, address.port);
	node->ip = address.ip;
	node->prefix = address.prefix;
	node->udp = address.port;

	given = &values[GATEWAY];
	struct address gateway = {0};
	if (given->text != NULL &&
	    (!address_parse(given->text, &gateway) || !is_host(gateway.ip) || gateway.prefix != 0 ||
	     gateway.port != 0))
		return weir_reject(
			error, "%s: gateway: \"%.256s\" is not an IPv4 address", given->origin,
			given->text);
	if (given->text != NULL && node->prefix < 32 &&
	    (gateway.ip ^ node->ip) >> (32 - node->prefix) != 0)
		return weir_reject(
			error, "%s: gateway %s is outside the node's subnet, %s/%u", given->origin,
			given->text, ip_text(node->ip).text, node->prefix);
	node->gateway = gateway.ip;
	return 0;
}

static int read_node(struct loader *loader, const struct doc_node *entry, struct node *node) {
	struct option_value values[KEY_COUNT];
	if (loader_check_keys(loader, entry, keys, NULL) < 0 ||
	    loader_check_name(loader, doc_get(entry, "name"), NODE_NAME_MAX) < 0 ||
	    normalise_cpus(loader, doc_get(entry, "cpus")) < 0 ||
	    loader_values(loader, entry, "a node", keys, values) < 0 ||
	    read_device(node, &values[DEVICE], loader->error) < 0 ||
	    read_workers(node, values, loader->error) < 0)
		return -1;
	node->name = values[NAME].text;
	node->vlan = values[VLAN].integer;
	node->eal = values[EAL].text;
	if (values[ADDRESS].text == NULL && node->device_kind != DEVICE_MEMIF)
		return weir_reject(
			loader->error, "%s: node %s needs an \"address\"", entry->origin,
			node->name);
	return read_address(node, values, loader->error);
}

static int pair_memif(struct job *job, origin where, struct weir_error *error) {
	struct node *nodes = job->nodes;
	if (job->node_count != 2 || nodes[0].device_kind != nodes[1].device_kind)
		return weir_reject(
			error, "%s: memif joins exactly two nodes, both with device: memif", where);
	if (nodes[0].worker_count != nodes[1].worker_count)
		return weir_reject(
			error,
			"%s: memif pairs its queues, so %s and %s need the same number of workers",
			where, nodes[0].name, nodes[1].name);
	if (nodes[0].ip == 0 && nodes[1].ip == 0)
		nodes[0].ip = MEMIF_FIRST_IP;
	for (int i = 0; i < 2; i++)
		if (nodes[i].ip == 0)
			nodes[i].ip = nodes[1 - i].ip ^ 3; // .1 and .2, in one subnet
	return 0;
}

static int check_pair(
	const struct node *node, const struct node *other, origin where, struct weir_error *error) {
	uint32_t free_port = other->udp + other->worker_count;
	if (node->ip == other->ip && node->udp < free_port &&
	    other->udp < node->udp + node->worker_count)
		return weir_reject(
			error,
			"%s: nodes %s and %s overlap at %s:%u; each worker takes one port, so try "
			"port %u",
			where, other->name, node->name, ip_text(node->ip).text,
			(unsigned)max_u64(node->udp, other->udp), free_port);
	return 0;
}

int nodes_read(struct loader *loader) {
	struct job *job = loader->job;
	const struct doc_node *list = doc_get(loader->root, "nodes");
	uint32_t count = list != NULL ? doc_count(list) : 0;
	job->node_count = max_u64(count, 1);
	job->nodes = loader_alloc(loader, job->node_count, sizeof(struct node));
	if (job->nodes == NULL)
		return -1;
	if (count == 0) {
		job->worker_count = job->settings.worker_count;
		job->nodes[0] = (struct node){
			"local", DEVICE_NONE, "none", .worker_count = job->worker_count};
		return 0;
	}
	struct node *node = job->nodes;
	for (const struct doc_node *entry = list->first; entry != NULL;
	     entry = entry->next, node++) {
		if (read_node(loader, entry, node) < 0)
			return -1;
		node->first_worker = job->worker_count;
		job->worker_count += node->worker_count;
	}
	node = job->nodes;
	for (const struct doc_node *entry = list->first; entry != NULL;
	     entry = entry->next, node++) {
		if (node->device_kind == DEVICE_MEMIF &&
		    pair_memif(job, entry->origin, loader->error) < 0)
			return -1;
		for (const struct node *other = job->nodes; other < node; other++)
			if (check_pair(node, other, entry->origin, loader->error) < 0)
				return -1;
	}
	return 0;
}
