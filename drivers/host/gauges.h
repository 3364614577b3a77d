// What the kernel and the device count by themselves.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// The time for which a thread of this process could have run and others had its CPU; 0 if unknown.
uint64_t thread_preempted(pid_t thread);

// Calls `take` with each of the DPDK device's counters that is not zero, if there is a device.
void nic_counters(void (*take)(void *context, const char *name, uint64_t value), void *context);
