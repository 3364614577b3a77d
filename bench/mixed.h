// Records of mixed sizes, in an order that no branch predictor learns.
#pragma once

#include <stdint.h>

#define MIXED_SIZE_MAX 1023

// Key and value together. Each doubling from 16 bytes is as likely as the next; the mean is 252.
static inline uint32_t mixed_size(uint64_t number) {
	uint64_t bits = number * UINT64_C(0x9E3779B97F4A7C15);
	bits = (bits ^ bits >> 32) * UINT64_C(0x9E3779B97F4A7C15);
	const uint32_t least = 16U << ((bits >> 48) * 6 >> 16);
	return least + (bits >> 32 & (least - 1));
}
