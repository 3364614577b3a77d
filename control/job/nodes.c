#include "control/job/address.h"
#include "control/job/loader.h"
#include "control/job/node_keys.h"
#include "dataplane/base/error.h"
#include "dataplane/transport/port.h"

#include <stdlib.h>
#include <string.h>

#define MEMIF_FIRST_IP UINT32_C(0xc6120001) // 198.18.0.1, of the range kept for benchmarks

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

// All nodes of a job use one family: that of any IP address in the list, or else IPv4 if every name
// has such an address.
static enum ip_family choose_family(const struct loader *loader, const struct doc_node *list) {
	for (int looks_up = false; looks_up <= !loader->source->skips_lookups; looks_up++) {
		for (const struct doc_node *entry = list->first; entry != NULL;
		     entry = entry->next) {
			const struct doc_node *given = doc_get(entry, "address");
			struct address address = {0};
			if (given == NULL || given->kind != DOC_TEXT ||
			    !address_parse(given->text, &address))
				continue;
			if (address.name[0] == '\0')
				return ip_family(address.ip);
			if (looks_up &&
			    address_resolve(&address, FAMILY_ANY, &(struct weir_error){0}) < 0)
				return FAMILY_ANY; // reading that node will report it
			if (looks_up && !ip_is_v4(address.ip))
				return FAMILY_V6;
		}
	}
	return FAMILY_V4;
}

static int read_address(
	struct loader *loader, struct node *node, const struct option_value *values,
	enum ip_family family) {
	struct weir_error *error = loader->error;
	const struct option_value *given = &values[NODE_KEY_ADDRESS];
	struct address address = {ip_from_v4(0), .port = PORT_DEFAULT_UDP};
	if (given->text != NULL &&
	    (!address_parse(given->text, &address) ||
	     (address.name[0] == '\0' && !ip_is_unicast(address.ip))))
		return weir_reject(
			error,
			"%s: address: \"%.256s\" is not a host's address, such as " ADDRESS_FORMS,
			given->origin, given->text);
	if (address.port + node->worker_count - 1 > UINT16_MAX)
		return weir_reject(
			error, "%s: %u workers need a port each from %u on, and ports end at 65535",
			given->origin, node->worker_count, address.port);
	node->udp = address.port;
	if (address.name[0] != '\0') {
		if ((node->host_name = loader_print(loader, "%s", address.name)) == NULL)
			return -1;
		if (loader->source->skips_lookups)
			return 0;
	} else if (given->text != NULL && family != FAMILY_ANY && ip_family(address.ip) != family) {
		return weir_reject(
			error, "%s: address: a job's nodes must all use IPv4, or all IPv6",
			given->origin);
	}
	if (given->text != NULL && address_resolve(&address, family, error) < 0)
		return error_prefix(error, "%s: address", given->origin);
	node->ip = address.ip;
	node->prefix = address_prefix(&address);
	return node_read_gateway(node, &values[NODE_KEY_GATEWAY], error);
}

static int read_node(
	struct loader *loader, const struct doc_node *entry, enum ip_family family,
	struct node *node) {
	struct option_value values[NODE_KEYS];
	const struct doc_node *address = doc_get(entry, "address");
	if (address != NULL && address->kind == DOC_LIST)
		return weir_reject(
			loader->error, "%s: address is a list; put an IPv6 address in quotes",
			address->origin);
	if (loader_check_keys(loader, entry, node_keys, NULL) < 0 ||
	    loader_check_name(loader, doc_get(entry, "name"), NODE_NAME_MAX) < 0 ||
	    normalise_cpus(loader, doc_get(entry, "cpus")) < 0 ||
	    loader_values(loader, entry, "a node", node_keys, values) < 0 ||
	    node_read_device(node, &values[NODE_KEY_DEVICE], loader->error) < 0 ||
	    node_read_workers(node, values, loader->error) < 0)
		return -1;
	node->name = values[NODE_KEY_NAME].text;
	node->vlan = values[NODE_KEY_VLAN].integer;
	node->eal = values[NODE_KEY_EAL].text;
	if (values[NODE_KEY_ADDRESS].text == NULL && node->device_kind != DEVICE_MEMIF)
		return weir_reject(
			loader->error, "%s: node %s needs an \"address\"", entry->origin,
			node->name);
	return read_address(loader, node, values, family);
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
	if (ip_is_unspecified(nodes[0].ip) && ip_is_unspecified(nodes[1].ip))
		nodes[0].ip = ip_from_v4(MEMIF_FIRST_IP);
	for (int i = 0; i < 2; i++)
		if (ip_is_unspecified(nodes[i].ip))
			nodes[i].ip = memif_partner(nodes[1 - i].ip);
	return 0;
}

static int check_pair(
	const struct node *node, const struct node *other, origin where, struct weir_error *error) {
	if (ip_is_unspecified(node->ip) || ip_is_unspecified(other->ip)) // a name was not looked up
		return 0;
	// Debian gives a host's own name the address 127.0.1.1, where no other host would find it.
	const struct node *local = ip_is_loopback(node->ip) ? node : other;
	if (ip_is_loopback(node->ip) != ip_is_loopback(other->ip) && local->host_name != NULL)
		return weir_reject(
			error,
			"%s: on this machine %s is the loopback address %s, which node %s cannot "
			"reach; correct /etc/hosts, or give the IP address",
			where, local->host_name, ip_text(local->ip).text,
			(local == node ? other : node)->name);
	uint32_t free_port = other->udp + other->worker_count;
	if (ip_equal(node->ip, other->ip) && node->udp < free_port &&
	    other->udp < node->udp + node->worker_count)
		return weir_reject(
			error,
			"%s: nodes %s and %s overlap at %s; each worker takes one port, so try "
			"port %u",
			where, other->name, node->name,
			ip_port_text(node->ip, max_u64(node->udp, other->udp)).text, free_port);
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
			"local", DEVICE_NONE, "none", ip_from_v4(0),
			.worker_count = job->worker_count};
		return 0;
	}
	const enum ip_family family = choose_family(loader, list);
	struct node *node = job->nodes;
	for (const struct doc_node *entry = list->first; entry != NULL;
	     entry = entry->next, node++) {
		if (read_node(loader, entry, family, node) < 0)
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

static bool bypasses_device(const struct job *job, const struct node *node) {
	return job->settings.network.shared_memory && node->device_kind == DEVICE_KERNEL &&
		ip_is_loopback(node->ip);
}

const char *job_path_name(const struct job *job, const struct node *node) {
	return bypasses_device(job, node) ? "shared-memory" : node->device;
}

bool job_path_is_encrypted(const struct job *job) {
	return job->settings.security.key_file != NULL && !bypasses_device(job, job->nodes);
}
