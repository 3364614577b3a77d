#include "control/base/human.h"
#include "control/doctor/checks.h"
#include "dataplane/base/units.h"
#include "drivers/os/rights.h"
#include "drivers/ports/kernel.h"

#include <inttypes.h>
#include <linux/capability.h>

void check_governor(struct doctor *doctor, const cpu_set_t *cpus) {
	int known = 0, slow = 0;
	struct sysfs_text example = {""};
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, cpus))
			continue;
		const struct sysfs_text governor =
			sysfs_line("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu);
		known += governor.text[0] != '\0';
		if (governor.text[0] != '\0' && strcmp(governor.text, "performance") != 0) {
			slow++;
			example = governor;
		}
	}
	if (slow == 0)
		check_add(
			doctor, CHECK_OK, "governor",
			known > 0 ? "performance" : "the kernel does not scale the CPUs' speed");
	else
		check_add(
			doctor, CHECK_WARNING, "governor",
			"%s on %d of %d CPU%s, which slows a worker that has been idle" ERROR_FIX
			"echo performance | sudo tee "
			"/sys/devices/system/cpu/cpu*/cpufreq/scaling_governor",
			example.text, slow, known, plural(known));
}

void check_socket_buffers(struct doctor *doctor) {
	const int64_t limit = sysfs_number("/proc/sys/net/core/rmem_max");
	if (limit < 0 || limit >= (int64_t)KERNEL_SOCKET_BUFFER / 2 ||
	    rights_include(CAP_NET_ADMIN))
		check_add(doctor, CHECK_OK, "socket-buffers", "large enough for 'device: kernel'");
	else
		check_add(
			doctor, CHECK_WARNING, "socket-buffers",
			"limited to %s, which limits what 'device: kernel' keeps in "
			"flight" ERROR_FIX "sudo sysctl -w net.core.rmem_max=%" PRIu64
			" net.core.wmem_max=%" PRIu64,
			human_size(limit).text, KERNEL_SOCKET_BUFFER, KERNEL_SOCKET_BUFFER);
}

void check_memlock(struct doctor *doctor, uint64_t size) {
	struct weir_error error;
	const uint64_t limit = rights_memlock();
	if (rights_require_memlock(size, &error) != 0)
		check_add(doctor, doctor->blocked, "memlock", "%s", error.text);
	else
		check_add(
			doctor, CHECK_OK, "memlock", "%s",
			limit == UINT64_MAX ? "unlimited" : human_size(limit).text);
}

void check_hugepages(
	struct doctor *doctor, enum check_status if_short, int node, uint64_t page_size,
	uint64_t size) {
	struct weir_error error;
	char where[32] = "";
	if (node >= 0)
		snprintf(where, sizeof(where), " on NUMA node %d", node);
	if (pages_require(node, page_size, size, &error) != 0)
		check_add(doctor, if_short, "hugepages", "%s", error.text);
	else
		check_add(
			doctor, CHECK_OK, "hugepages", "%s free in %s pages%s, %s needed",
			human_size(pages_free(node, page_size)).text, human_size(page_size).text,
			where, human_size(size).text);
}
