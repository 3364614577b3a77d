#include "control/doctor/topology.h"

#include "control/base/human.h"
#include "control/base/text.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/surveying.h"

#define CORES_A_LINE 8

static const char *text_at(const json_t *object, const char *key, const char *fallback) {
	const char *text = json_string_value(json_object_get(object, key));
	return text != NULL ? text : fallback;
}

static long long number_at(const json_t *object, const char *key) {
	return json_integer_value(json_object_get(object, key));
}

static void print_node(const json_t *node) {
	size_t i;
	json_t *item;
	printf("NUMA node %lld: CPUs %s, %s\n  distances:", number_at(node, "node"),
	       text_at(node, "cpus", ""), human_size(number_at(node, "memory")).text);
	json_array_foreach (json_object_get(node, "distances"), i, item)
		printf(" %lld", json_integer_value(item));
	printf("\n  hugepages:");
	json_array_foreach (json_object_get(node, "hugepages"), i, item)
		printf("%s %lld of %lld free at %s", i > 0 ? "," : "", number_at(item, "free"),
		       number_at(item, "total"), human_size(number_at(item, "page_size")).text);
	printf("\n");
}

static void print_cpus(const json_t *topology) {
	size_t i;
	json_t *item;
	json_array_foreach (json_object_get(topology, "l3_groups"), i, item)
		printf("L3 group %zu: CPUs %s, %s\n", i, text_at(item, "cpus", ""),
		       human_size(number_at(item, "size")).text);
	printf("Cores, with their SMT siblings:");
	json_array_foreach (json_object_get(topology, "cores"), i, item)
		printf("%s[%s]", i % CORES_A_LINE == 0 ? "\n  " : " ", text_at(item, "cpus", ""));
	printf("\nThis process may use CPUs %s\n", text_at(topology, "allowed_cpus", ""));
}

static void print_nic(const json_t *nic) {
	printf("NIC %s (%s): driver %s", ESCAPED(text_at(nic, "address", "")),
	       text_at(nic, "id", ""), ESCAPED(text_at(nic, "driver", "none")));
	if (text_at(nic, "interface", NULL) != NULL)
		printf(", interface %s", ESCAPED(text_at(nic, "interface", "")));
	if (json_is_null(json_object_get(nic, "node")))
		printf(", NUMA node unknown");
	else
		printf(", NUMA node %lld", number_at(nic, "node"));
	if (number_at(nic, "pcie_width") > 0)
		printf(", x%lld at %g GT/s", number_at(nic, "pcie_width"),
		       json_real_value(json_object_get(nic, "pcie_speed")));
	printf("%s\n",
	       json_is_true(json_object_get(nic, "default_route")) ? ", default route" : "");
}

static void print_placement(const json_t *placement) {
	size_t i;
	json_t *item;
	printf("\nPlacement");
	if (text_at(placement, "name", NULL) != NULL)
		printf(" of node %s", ESCAPED(text_at(placement, "name", "")));
	printf(" with device %s\n  worker  CPU  NUMA node  RX pool  TX pool  state\n",
	       ESCAPED(text_at(placement, "device", "")));
	json_array_foreach (json_object_get(placement, "workers"), i, item)
		printf("  %6zu %4lld %10lld %8lld %8lld %6lld\n", i, number_at(item, "cpu"),
		       number_at(item, "node"), number_at(item, "rx_pool"),
		       number_at(item, "tx_pool"), number_at(item, "state"));
	json_array_foreach (json_object_get(placement, "notes"), i, item)
		printf("  note: %s\n", json_string_value(item));
}

static void print_each(const json_t *topology, const char *key, void (*print)(const json_t *)) {
	size_t i;
	json_t *item;
	json_array_foreach (json_object_get(topology, key), i, item)
		print(item);
}

static int
report(const struct arguments *arguments, const struct survey *survey, struct weir_error *error) {
	if (survey->job != NULL && flag_given(arguments, "workers"))
		return weir_reject(
			error, "--workers is for use without a JOB; try -D nodes.NAME.workers=N");
	json_t *topology = topology_describe(survey, flag_integer(arguments, "workers"), error);
	if (topology == NULL)
		return -1;
	if (flag_integer(arguments, "json"))
		return console_print_json(topology, error);
	print_each(topology, "numa_nodes", print_node);
	print_cpus(topology);
	print_each(topology, "nics", print_nic);
	print_each(topology, "placements", print_placement);
	if (machine_node_count(&survey->machine) == 1)
		printf("\nThis machine has one NUMA node, so it shows no NUMA effect.\n");
	json_decref(topology);
	return 0;
}

static int show_topology(const struct arguments *arguments, struct weir_error *error) {
	return with_survey(arguments, report, error);
}

static const struct weir_option flags[] = {
	{"workers", WEIR_INTEGER, "1", .min = 1, .max = NODE_WORKERS_MAX,
         .help = "How many workers to place, without a JOB"},
	FLAG_NODE,
	FLAG_ROOT,
	FLAG_JSON,
	{0},
};

const struct command topology_command = {
	.name = "topology",
	.usage = "[JOB]",
	.help = "Show NUMA nodes, cores, NICs and hugepages, and where workers would go",
	.flags = flags,
	.run = show_topology,
};
