#include "drivers/host/layout.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdarg.h>

// A CPU that a worker could take. Lower ranks are better.
struct candidate {
	int cpu;
	uint64_t rank;
};

#define SIBLING_RANK (UINT64_C(1) << 32) // a second thread of a core comes after any whole core

static void note(struct host_layout *layout, const char *format, ...) WEIR_PRINTF(2, 3);
static void note(struct host_layout *layout, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	if (layout->note_count < LAYOUT_NOTES_MAX)
		vsnprintf(
			layout->notes[layout->note_count++], sizeof(*layout->notes), format,
			arguments);
	va_end(arguments);
}

// The NUMA node that a placement setting means, seen from the node `origin`.
static int
resolve(const struct machine *machine, const char *name, int setting, int origin,
        struct weir_error *error) {
	if (setting >= 0 && !machine_has_node(machine, setting))
		return weir_reject(
			error, "placement.%s: this process has no NUMA node %d; see weir topology",
			name, setting);
	if (setting >= 0)
		return setting;
	int best = NUMA_UNKNOWN;
	uint64_t best_distance = 0;
	for (hwloc_obj_t node = NULL; (node = machine_next_node(machine, node)) != NULL;) {
		const uint64_t distance = machine_distance(machine, origin, (int)node->os_index);
		if (best == NUMA_UNKNOWN ||
		    (setting == PLACE_FAR ? distance > best_distance : distance < best_distance)) {
			best = (int)node->os_index;
			best_distance = distance;
		}
	}
	if (setting == PLACE_FAR && best == origin)
		return weir_reject(
			error, "placement.%s: nothing is far, as this process has one NUMA node",
			name);
	return best;
}

static hwloc_const_cpuset_t core_of(const struct machine *machine, int cpu) {
	hwloc_obj_t unit = hwloc_get_pu_obj_by_os_index(machine->topology, cpu);
	hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(machine->topology, HWLOC_OBJ_CORE, unit);
	return (core != NULL ? core : unit)->cpuset;
}

static bool is_first_of_core(const struct machine *machine, int cpu) {
	hwloc_const_cpuset_t core = core_of(machine, cpu);
	int first = hwloc_bitmap_first(core);
	while (!hwloc_bitmap_isset(machine->allowed, first))
		first = hwloc_bitmap_next(core, first);
	return first == cpu;
}

// Lists the allowed CPUs, best first, from `only_node` unless that is NUMA_UNKNOWN. CPUs of equal
// rank stay in hwloc's order, which keeps those that share a cache together.
static uint32_t
rank_cpus(const struct machine *machine, int nic_node, int only_node, struct candidate *list) {
	uint32_t count = 0;
	hwloc_obj_t unit = NULL;
	while ((unit = hwloc_get_next_obj_by_type(machine->topology, HWLOC_OBJ_PU, unit)) != NULL) {
		const int cpu = (int)unit->os_index;
		const int node = machine_node_of_cpu(machine, cpu);
		if (cpu >= CPU_SETSIZE || !hwloc_bitmap_isset(machine->allowed, cpu) ||
		    (only_node != NUMA_UNKNOWN && node != only_node))
			continue;
		const uint64_t rank = (is_first_of_core(machine, cpu) ? 0 : SIBLING_RANK) +
			(nic_node == NUMA_UNKNOWN ? 0 : machine_distance(machine, nic_node, node));
		uint32_t at = count++;
		for (; at > 0 && list[at - 1].rank > rank; at--)
			list[at] = list[at - 1];
		list[at] = (struct candidate){cpu, rank};
	}
	return count;
}

static int choose_cpus(
	struct host_layout *layout, const struct machine *machine, const struct node *node,
	int only_node, struct weir_error *error) {
	struct candidate list[CPU_SETSIZE];
	const uint32_t count = rank_cpus(machine, layout->nic_node, only_node, list);
	if (count == 0)
		return weir_reject(
			error, "placement.workers: this process may use no CPU of NUMA node %d",
			only_node);
	uint32_t best = 1;
	while (best < count && list[best].rank == list[0].rank)
		best++;
	// Nodes that share a machine start at different places among the best CPUs.
	const uint32_t span = node->worker_count <= best ? best : count;
	const uint32_t first = span == best ? node->first_worker : 0;
	for (uint32_t i = 0; i < node->worker_count; i++)
		layout->workers[i].cpu = list[(first + i) % span].cpu;
	return 0;
}

static int take_listed_cpus(
	struct host_layout *layout, const struct machine *machine, const char *text,
	hwloc_bitmap_t listed, int only_node, struct weir_error *error) {
	if (hwloc_bitmap_list_sscanf(listed, text) != 0 || hwloc_bitmap_weight(listed) <= 0)
		return weir_reject(error, "cpus: '%s' is not a list such as 2-5,8", text);
	if (!hwloc_bitmap_isincluded(listed, machine->allowed) ||
	    hwloc_bitmap_last(listed) >= CPU_SETSIZE) {
		char allowed[256];
		hwloc_bitmap_list_snprintf(allowed, sizeof(allowed), machine->allowed);
		return weir_reject(
			error, "cpus: %s is not within this process's CPUs, %s", text, allowed);
	}
	int cpu = -1;
	for (uint32_t i = 0; i < layout->worker_count; i++) {
		cpu = hwloc_bitmap_next(listed, cpu == hwloc_bitmap_last(listed) ? -1 : cpu);
		if (only_node != NUMA_UNKNOWN && machine_node_of_cpu(machine, cpu) != only_node)
			return weir_reject(
				error,
				"cpus: CPU %d is not on NUMA node %d, which placement.workers asks "
				"for",
				cpu, only_node);
		layout->workers[i].cpu = cpu;
	}
	return 0;
}

static int place_workers(
	struct host_layout *layout, const struct machine *machine, const struct node *node,
	int setting, struct weir_error *error) {
	if (setting == PLACE_FAR && layout->nic_node == NUMA_UNKNOWN && layout->several_nodes)
		return weir_reject(
			error,
			"placement.workers: the device's NUMA node is unknown, so give a "
			"node's number in place of 'far'");
	const int origin = layout->nic_node != NUMA_UNKNOWN
		? layout->nic_node
		: machine_node_of_cpu(machine, hwloc_bitmap_first(machine->allowed));
	int only_node = NUMA_UNKNOWN;
	if (setting != PLACE_NEAR &&
	    (only_node = resolve(machine, "workers", setting, origin, error)) < 0)
		return -1;
	if (node->cpus == NULL)
		return choose_cpus(layout, machine, node, only_node, error);
	hwloc_bitmap_t listed = hwloc_bitmap_alloc();
	if (listed == NULL)
		return error_no_memory(error);
	const int result = take_listed_cpus(layout, machine, node->cpus, listed, only_node, error);
	hwloc_bitmap_free(listed);
	return result;
}

static void place_others(struct host_layout *layout, const struct machine *machine) {
	const cpu_set_t all = machine_allowed_cpus(machine);
	layout->others = all;
	for (uint32_t i = 0; i < layout->worker_count; i++) {
		hwloc_const_cpuset_t core = core_of(machine, layout->workers[i].cpu);
		for (int cpu = -1; (cpu = hwloc_bitmap_next(core, cpu)) >= 0;)
			CPU_CLR(cpu, &layout->others);
	}
	// Connector threads would starve on the few CPUs left, so they may then use all.
	if (CPU_COUNT(&layout->others) <= (int)layout->worker_count)
		layout->others = all;
}

static void note_costs(struct host_layout *layout, const struct machine *machine) {
	uint32_t on_shared_cpu = 0, on_shared_core = 0, off_nic = 0, off_pool = 0, off_state = 0;
	for (uint32_t i = 0; i < layout->worker_count; i++) {
		const struct worker_place *place = &layout->workers[i];
		bool same_cpu = false, same_core = false;
		for (uint32_t j = 0; j < i; j++) {
			same_cpu |= layout->workers[j].cpu == place->cpu;
			same_core |= hwloc_bitmap_isset(
				core_of(machine, place->cpu), layout->workers[j].cpu);
		}
		on_shared_cpu += same_cpu;
		on_shared_core += same_core;
		off_nic += layout->nic_node != NUMA_UNKNOWN && place->node != layout->nic_node;
		off_pool += place->rx_pool != place->node || place->tx_pool != place->node;
		off_state += place->state != place->node;
	}
	const uint32_t count = layout->worker_count;
	if (on_shared_cpu > 0)
		note(layout, "%u workers take turns on %u CPU%s", count, count - on_shared_cpu,
		     plural(count - on_shared_cpu));
	else if (on_shared_core > 0)
		note(layout, "%u workers share %u core%s by SMT", count, count - on_shared_core,
		     plural(count - on_shared_core));
	if (off_nic > 0)
		note(layout, "%u of %u worker%s %s away from the NIC's NUMA node, %d", off_nic,
		     count, plural(count), off_nic == 1 ? "is" : "are", layout->nic_node);
	if (off_pool > 0)
		note(layout, "a pool is on another NUMA node for %u of %u worker%s", off_pool,
		     count, plural(count));
	if (off_state > 0)
		note(layout, "state is on another NUMA node for %u of %u worker%s", off_state,
		     count, plural(count));
}

int layout_plan(
	struct host_layout *layout, const struct machine *machine, const struct node *node,
	const struct placement *placement, int nic_node, struct weir_error *error) {
	*layout = (struct host_layout){
		.nic_node = nic_node,
		.several_nodes = machine_node_count(machine) > 1,
		.worker_count = node->worker_count,
	};
	if (place_workers(layout, machine, node, placement->workers, error) != 0)
		return -1;
	for (uint32_t i = 0; i < node->worker_count; i++) {
		struct worker_place *place = &layout->workers[i];
		place->node = machine_node_of_cpu(machine, place->cpu);
		const int origin = nic_node != NUMA_UNKNOWN ? nic_node : place->node;
		place->rx_pool = resolve(machine, "rx-pool", placement->rx_pool, origin, error);
		place->tx_pool = resolve(machine, "tx-pool", placement->tx_pool, origin, error);
		place->state = resolve(machine, "state", placement->state, origin, error);
		if (place->rx_pool < 0 || place->tx_pool < 0 || place->state < 0)
			return -1;
	}
	place_others(layout, machine);
	note_costs(layout, machine);
	return 0;
}
