// Starts DPDK's Environment Abstraction Layer (EAL), and sends DPDK's log to weir's.
#pragma once

#include "drivers/host/layout.h"

// EAL gets hugepages only if `dma` is set. If EAL is already running, checks that it suits the
// node.
int eal_start(
	const struct node *node, const struct host_layout *layout, bool dma,
	struct weir_error *error);

// Whether the application that embeds weir started EAL, and so may have lcores and ports of its
// own.
bool eal_started_by_application(void);
// The CPUs of that application's lcores.
cpu_set_t eal_application_cpus(void);

// Discards the errors that DPDK has logged so far.
void eal_clear_errors(void);
// As weir_fail, followed by the errors that DPDK has logged since eal_clear_errors, or if there are
// none by the meaning of `code`.
int eal_fail(struct weir_error *error, int code, const char *format, ...) WEIR_PRINTF(3, 4);

// Whether the node's own EAL arguments name PCI devices, as a bond's do.
bool eal_allows_devices(const struct node *node);
