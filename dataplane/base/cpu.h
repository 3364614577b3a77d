// Vector code is chosen at run time, so one binary serves every x86-64 server.
#pragma once

#include <stdbool.h>

// For plain C that the compiler vectorises: it is built once for each width.
#define WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))

// For a function that may be called only if cpu_is_wide().
#define WIDE \
	__attribute__((target("avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vbmi,gfni," \
	                      "avx512vpopcntdq,bmi,bmi2")))

// Ice Lake, Zen 4 and later. A CPU with these three has the rest of the list above.
static inline bool cpu_is_wide(void) {
	return __builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("avx512vbmi") &&
		__builtin_cpu_supports("gfni");
}

// Prefetches a cache line for writing. __builtin_prefetch would give a read prefetch, because weir
// is compiled for CPUs that are older than this instruction.
static inline void cpu_fetch_to_write(const void *line) {
	__asm__("prefetchw %0" ::"m"(*(const char *)line));
}
