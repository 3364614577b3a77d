// What DPDK's virtual devices need beyond what the job file says of them.
#pragma once

#include "drivers/ports/ethdev.h"

struct virtual_arguments {
	char text[1024];
};

// Starts from the needs of a PCI NIC, less its mbuf size.
void virtual_needs(const struct host_request *request, struct device_needs *needs);
// `options` will point into `arguments`.
int virtual_options(
	const struct device_setup *setup, struct ethdev_options *options,
	struct virtual_arguments *arguments, struct weir_error *error);
