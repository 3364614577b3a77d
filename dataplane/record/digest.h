// A two-word digest of a key, for hash tables in memory. For a key of up to 16 bytes, the digest
// and the size identify the key exactly, so a lookup needs no memcmp. No stored format depends on
// the digest.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DIGEST_EXACT 16 // keys up to this size

struct digest {
	uint64_t head;
	uint64_t tail;
};

static inline uint64_t load_word(const uint8_t *bytes, size_t size) {
	uint64_t word = 0;
	memcpy(&word, bytes, size);
	return word;
}

static inline __attribute__((always_inline)) struct digest
digest_of(const uint8_t *key, uint32_t size, uint64_t seed) {
	if (size > DIGEST_EXACT)
		return (struct digest){XXH3_64bits_withSeed(key, size, seed), 0};
	if (size >= 8)
		return (struct digest){load_word(key, 8), load_word(key + size - 8, 8)};
	if (size >= 4)
		return (struct digest){load_word(key, 4), load_word(key + size - 4, 4)};
	if (size > 0)
		return (struct digest){key[0] | (uint32_t)key[size / 2] << 8, key[size - 1]};
	return (struct digest){0, 0};
}

static inline bool digests_equal(struct digest a, struct digest b) {
	return ((a.head ^ b.head) | (a.tail ^ b.tail)) == 0;
}

// One wide multiplication, as XXH3 does for short keys. Its top bits are the best.
static inline uint64_t digest_hash(struct digest digest, uint64_t seed) {
	const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15);
	unsigned __int128 product =
		(unsigned __int128)(digest.head ^ seed) * (digest.tail ^ seed * golden);
	return ((uint64_t)product ^ (uint64_t)(product >> 64)) * golden;
}
