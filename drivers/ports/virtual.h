// The arguments and memory that each of DPDK's virtual devices needs, beyond the job file's.
#pragma once

#include "drivers/ports/ethdev.h"

struct virtual_arguments {
	char text[1024];
};

// Adjusts `needs`, which arrives as for a PCI NIC but with `room` not yet rounded up.
void virtual_needs(const struct host_request *request, struct device_needs *needs);
// `options` will point into `arguments`.
int virtual_options(
	const struct device_setup *setup, struct ethdev_options *options,
	struct virtual_arguments *arguments, struct weir_error *error);
