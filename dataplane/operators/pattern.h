// The records that `generate` makes and `verify` expects. Record number N, from task T, is
//   key    8 bytes: N mod keys, or 0 for the skewed share
//   stamp  8 bytes: T mod 2^12 in the top 12 bits, N below
//   filler a stretch of a fixed random table that N picks
#pragma once

#include <string.h>
#include <weir.h>

#define PATTERN_NUMBER_BITS 52
#define PATTERN_NUMBERS (UINT64_C(1) << PATTERN_NUMBER_BITS)
#define PATTERN_ORIGINS (1U << (64 - PATTERN_NUMBER_BITS))
#define PATTERN_HEAD 16
#define PATTERN_CHUNK 4096
#define PATTERN_SHIFTS 64

struct pattern {
	_Alignas(64) uint8_t table[PATTERN_CHUNK + PATTERN_SHIFTS * 64];
	uint64_t keys;
	uint64_t hot_below;
	uint32_t record_size;
};

static inline void
pattern_init(struct pattern *pattern, uint32_t record_size, uint64_t keys, double skew) {
	uint64_t state = 0;
	for (size_t i = 0; i < sizeof(pattern->table); i++) {
		state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
		pattern->table[i] = state >> 56;
	}
	pattern->keys = keys;
	pattern->hot_below = (uint64_t)(skew * 0x1p32);
	pattern->record_size = record_size;
}

static inline bool pattern_is_hot(const struct pattern *pattern, uint64_t number) {
	return (uint32_t)((uint32_t)number * 0x9E3779B1U) < pattern->hot_below;
}

static inline uint64_t pattern_key(const struct pattern *pattern, uint64_t number) {
	return pattern_is_hot(pattern, number) ? 0 : number % pattern->keys;
}

// The same for `count` records in a row, with one division.
void pattern_keys(const struct pattern *pattern, uint64_t first, uint32_t count, uint64_t *keys);

// The filler that starts `offset` bytes in, a multiple of PATTERN_CHUNK.
static inline const uint8_t *
pattern_filler(const struct pattern *pattern, uint64_t stamp, size_t offset) {
	return pattern->table + (stamp + offset / PATTERN_CHUNK % 61) % PATTERN_SHIFTS * 64;
}

static inline size_t pattern_chunk(const struct pattern *pattern, size_t offset) {
	size_t left = pattern->record_size - PATTERN_HEAD - offset;
	return left < PATTERN_CHUNK ? left : PATTERN_CHUNK;
}

// Writes the values of `count` records, whose stamps rise from `stamp`.
void pattern_fill(
	const struct pattern *pattern, uint64_t stamp, uint32_t count, uint8_t *const *values);
