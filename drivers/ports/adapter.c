// A PCI NIC, or a virtual device that the job file spells out.
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "drivers/host/eal.h"
#include "drivers/host/nic.h"
#include "drivers/ports/ethdev.h"

void adapter_needs(const struct host_request *request, struct device_needs *needs) {
	(void)request;
	(void)needs;
}

struct device *adapter_open(const struct device_setup *setup, struct weir_error *error) {
	(void)setup;
	weir_reject(error, "only the kernel and memif devices are supported");
	return NULL;
}
