// Starts DPDK's environment, and turns its log into ours.
#pragma once

#include "drivers/host/layout.h"

// The caller becomes lcore 0 and worker N is lcore N + 1. EAL manages hugepages only for `dma`.
int eal_start(
	const struct node *node, const struct layout *layout, bool dma, struct weir_error *error);

static inline unsigned eal_lcore(uint32_t worker) {
	return worker + 1;
}

// Forgets DPDK's complaints so far.
void eal_forget(void);
// As weir_fail, followed by what DPDK has complained of since, or else by the meaning of `code`.
int eal_fail(struct weir_error *error, int code, const char *format, ...) WEIR_PRINTF(3, 4);

// Whether the node's own EAL arguments name PCI devices, as a bond's do.
bool eal_allows_devices(const struct node *node);
