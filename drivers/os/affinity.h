#pragma once

#include <sched.h>

// Keeps this thread, and those that it starts, on that CPU. Returns it, or -1 with errno set.
static inline int pin_to_cpu(int cpu) {
	cpu_set_t own;
	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	return sched_setaffinity(0, sizeof(own), &own) == 0 ? cpu : -1;
}

// The same for one of the CPUs that the thread may use: the one at `place` among them, counting
// from 0 and wrapping around.
static inline int pin_to_allowed_cpu(unsigned place) {
	cpu_set_t cpus;
	sched_getaffinity(0, sizeof(cpus), &cpus);
	int cpu = 0;
	for (place %= CPU_COUNT(&cpus); !CPU_ISSET(cpu, &cpus) || place-- > 0;)
		cpu++;
	return pin_to_cpu(cpu);
}
