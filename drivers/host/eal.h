// Starts DPDK's environment, and turns its log into ours.
#pragma once

#include "drivers/host/layout.h"

// EAL manages hugepages only for `dma`. If it is running already, checks that it suits the node.
int eal_start(
	const struct node *node, const struct host_layout *layout, bool dma,
	struct weir_error *error);

// Whether the program started EAL, and so may have lcores and ports of its own.
bool eal_is_programs(void);
// The CPUs of the program's lcores.
cpu_set_t eal_programs_cpus(void);

// Forgets DPDK's complaints so far.
void eal_forget(void);
// As weir_fail, followed by what DPDK has complained of since, or else by the meaning of `code`.
int eal_fail(struct weir_error *error, int code, const char *format, ...) WEIR_PRINTF(3, 4);

// Whether the node's own EAL arguments name PCI devices, as a bond's do.
bool eal_allows_devices(const struct node *node);
