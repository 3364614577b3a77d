// Messages whose bytes follow from a seed, so that a receiver can check every one.
#pragma once

#include <string.h>
#include <weir-transport.h>

// A prime, so that bytes which are moved by any number of frames do not match.
#define PATTERN_PERIOD 251

static inline void *pattern_fill(void *data, size_t size, size_t seed) {
	uint8_t *bytes = data;
	for (size_t i = 0; i < size && i < PATTERN_PERIOD; i++)
		bytes[i] = (seed + i) % PATTERN_PERIOD;
	for (size_t done = PATTERN_PERIOD; done < size; done *= 2)
		memcpy(bytes + done, bytes, done < size - done ? done : size - done);
	return data;
}

static inline bool pattern_matches(struct weir_message message, size_t size, size_t seed) {
	const uint8_t *bytes = message.data;
	uint8_t start[PATTERN_PERIOD];
	const size_t head = size < PATTERN_PERIOD ? size : PATTERN_PERIOD;
	return message.size == size && memcmp(bytes, pattern_fill(start, head, seed), head) == 0 &&
		memcmp(bytes, bytes + head, size - head) == 0;
}
