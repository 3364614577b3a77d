#include "dataplane/operators/pattern.h"

#include "dataplane/base/cpu.h"

// Up to here, a call to memcpy costs more than the copy.
#define SHORT_FILLER_MAX 128
// Up to this size, a loop of aligned moves is faster than a call of memcpy.
#define MEDIUM_FILLER_MAX 2048

WIDEST_VECTORS static void keys_with_widest_moves(
	const struct pattern *pattern, uint64_t first, uint32_t count, uint64_t *keys) {
	uint64_t key = first % pattern->keys;
	for (uint32_t done = 0; done < count; key = 0) {
		uint32_t run =
			pattern->keys - key < count - done ? pattern->keys - key : count - done;
#pragma GCC unroll 4
		for (uint64_t i = 0; i < run; i++)
			keys[done + i] = key + i;
		done += run;
	}
	for (uint32_t i = 0; pattern->hot_below != 0 && i < count; i++)
		keys[i] = pattern_is_hot(pattern, first + i) ? 0 : keys[i];
}

void pattern_keys(const struct pattern *pattern, uint64_t first, uint32_t count, uint64_t *keys) {
	keys_with_widest_moves(pattern, first, count, keys);
}

// Copies a filler of `width` to 2 * `width` bytes with two overlapping moves of fixed size.
static inline __attribute__((always_inline)) void fill_short(
	const struct pattern *pattern, uint64_t stamp, uint32_t count, uint8_t *const *values,
	size_t width) {
	const size_t tail = pattern->record_size - PATTERN_HEAD - width;
#pragma GCC unroll 4
	for (uint32_t i = 0; i < count; i++, stamp++) {
		const uint8_t *from = pattern_filler(pattern, stamp, 0);
		uint8_t *to = mempcpy(values[i], &stamp, sizeof(stamp));
		memcpy(to, from, width);
		memcpy(to + tail, from + tail, width);
	}
}

// For at least one cache line. All moves but the first and the last fill a whole line.
static inline __attribute__((always_inline)) void
copy_in_lines(uint8_t *to, const uint8_t *from, size_t size) {
	const size_t last = size - CPU_CACHE_LINE;
	memcpy(to, from, CPU_CACHE_LINE);
#pragma GCC unroll 4
	for (size_t at = CPU_CACHE_LINE - (uintptr_t)to % CPU_CACHE_LINE; at < last;
	     at += CPU_CACHE_LINE) {
		memcpy(to + at, from + at, CPU_CACHE_LINE);
		__asm__ volatile(""); // or the compiler makes the loop a call of memcpy
	}
	memcpy(to + last, from + last, CPU_CACHE_LINE);
}

WIDEST_VECTORS static void fill_with_widest_moves(
	const struct pattern *pattern, uint64_t stamp, uint32_t count, uint8_t *const *values) {
	const size_t filler = pattern->record_size - PATTERN_HEAD;
	if (filler == 0) {
		fill_short(pattern, stamp, count, values, 0);
	} else if (filler >= 16 && filler <= 32) {
		fill_short(pattern, stamp, count, values, 16);
	} else if (filler > 32 && filler <= 64) {
		fill_short(pattern, stamp, count, values, 32);
	} else if (filler > 64 && filler <= SHORT_FILLER_MAX) {
		fill_short(pattern, stamp, count, values, 64);
	} else if (filler > SHORT_FILLER_MAX && filler <= MEDIUM_FILLER_MAX) {
		for (uint32_t i = 0; i < count; i++, stamp++)
			copy_in_lines(
				mempcpy(values[i], &stamp, sizeof(stamp)),
				pattern_filler(pattern, stamp, 0), filler);
	} else {
		for (uint32_t i = 0; i < count; i++, stamp++) {
			uint8_t *to = mempcpy(values[i], &stamp, sizeof(stamp));
			for (size_t offset = 0; offset < filler; offset += PATTERN_CHUNK)
				memcpy(to + offset, pattern_filler(pattern, stamp, offset),
				       pattern_chunk(pattern, offset));
		}
	}
}

void pattern_fill(
	const struct pattern *pattern, uint64_t stamp, uint32_t count, uint8_t *const *values) {
	fill_with_widest_moves(pattern, stamp, count, values);
}
