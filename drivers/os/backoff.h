// Exponential back-off for requests to other systems.
#pragma once

#include "dataplane/base/units.h"

#define BACKOFF_MAX (2 * SECOND)

// The pause before retry number `retry`, counted from 0. It doubles from 50 ms up to BACKOFF_MAX.
static inline uint64_t backoff_pause(uint32_t retry) {
	return min_u64((50 * MILLISECOND) << min_u64(retry, 16), BACKOFF_MAX);
}
