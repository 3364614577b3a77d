// Times are nanoseconds in a uint64_t and sizes are bytes, everywhere.
#pragma once

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
	return a > b ? a : b;
}

// The ending of a noun that follows this count.
static inline const char *plural(uint64_t count) {
	return count == 1 ? "" : "s";
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high) {
	return min_u64(max_u64(value, low), high);
}
