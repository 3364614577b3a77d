// What the doctor's files share.
#pragma once

#include "control/doctor/doctor.h"
#include "drivers/host/pci.h"

enum check_status { CHECK_OK, CHECK_WARNING, CHECK_FAILURE };

struct checkup {
	const struct survey *survey;
	json_t *checks;
	const char *subject; // of the checks that come next
	enum check_status
		blocked; // for what stops a device: a failure only if a job needs that device
	bool failed;
};

void checkup_add(
	struct checkup *checkup, enum check_status status, const char *check, const char *format,
	...) WEIR_PRINTF(4, 5);
// The command that mends the check added last.
void checkup_fix(struct checkup *checkup, const char *format, ...) WEIR_PRINTF(2, 3);
// Adds an error, whose command after ERROR_FIX becomes the fix.
void checkup_add_error(
	struct checkup *checkup, enum check_status status, const char *check,
	const struct weir_error *error);

void check_governor(struct checkup *checkup, const cpu_set_t *cpus);
void check_socket_buffers(struct checkup *checkup);
void check_memlock(struct checkup *checkup, uint64_t size);
void check_hugepages(
	struct checkup *checkup, enum check_status if_short, int node, uint64_t page_size,
	uint64_t size);

void check_iommu(struct checkup *checkup);
// `node` is NULL if no job names the NIC.
void check_nic(struct checkup *checkup, const struct pci_device *nic, const struct node *node);
