// This process's capabilities and its limit on locked memory.
#pragma once

#include <weir.h>

// `capability` is one of linux/capability.h's.
bool rights_include(int capability);
// Bytes that may be pinned for a device: UINT64_MAX for no limit.
uint64_t rights_memlock(void);
// Fails unless `size` bytes may be pinned, naming the shortfall.
int rights_require_memlock(uint64_t size, struct weir_error *error);
