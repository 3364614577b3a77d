#include "drivers/os/rights.h"

#include "dataplane/base/error.h"
#include "drivers/os/sysfs.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

// The number after `label` in a file of /proc/self. Words such as "unlimited" read as all ones.
static uint64_t own_figure(const char *file, const char *label, int base) {
	char *text = sysfs_file("/proc/self/%s", file);
	const char *at = text != NULL ? strstr(text, label) : NULL;
	uint64_t figure = UINT64_MAX;
	if (at != NULL) {
		char *end = NULL;
		at += strlen(label);
		const uint64_t parsed = strtoull(at, &end, base);
		if (end != at)
			figure = parsed;
	}
	free(text);
	return figure;
}

bool rights_include(int capability) {
	return own_figure("status", "CapEff:", 16) >> capability & 1;
}

uint64_t rights_memlock(void) {
	return rights_include(CAP_IPC_LOCK) ? UINT64_MAX
					    : own_figure("limits", "Max locked memory", 10);
}

int rights_require_memlock(uint64_t size, struct weir_error *error) {
	const uint64_t limit = rights_memlock();
	if (limit >= size)
		return 0;
	return weir_fail(
		error,
		"the memlock limit is %" PRIu64 " bytes short (%" PRIu64 " needed, %" PRIu64
		" allowed)" ERROR_FIX "sudo prlimit --memlock=unlimited --pid $$",
		size - limit, size, limit);
}
