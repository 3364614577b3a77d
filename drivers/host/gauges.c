#include "drivers/host/gauges.h"

#include <rte_ethdev.h>
#include <stdio.h>
#include <stdlib.h>

uint64_t thread_preempted(pid_t thread) {
	char text[96];
	snprintf(text, sizeof(text), "/proc/self/task/%d/schedstat", thread);
	FILE *file = fopen(text, "re");
	if (file == NULL)
		return 0;
	// The time that it ran comes first.
	const char *second = fgets(text, sizeof(text), file) != NULL ? strchr(text, ' ') : NULL;
	fclose(file);
	return second != NULL ? strtoull(second, NULL, 10) : 0;
}

void nic_counters(void (*take)(void *context, const char *name, uint64_t value), void *context) {
	uint16_t port = rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER);
	int count = port < RTE_MAX_ETHPORTS ? rte_eth_xstats_get(port, NULL, 0) : 0;
	if (count <= 0)
		return;
	struct rte_eth_xstat *values = calloc(count, sizeof(*values));
	struct rte_eth_xstat_name *names = calloc(count, sizeof(*names));
	if (values != NULL && names != NULL && rte_eth_xstats_get(port, values, count) == count &&
	    rte_eth_xstats_get_names(port, names, count) == count)
		for (int i = 0; i < count; i++)
			if (values[i].value != 0 && values[i].id < (uint64_t)count)
				take(context, names[values[i].id].name, values[i].value);
	free(values);
	free(names);
}
