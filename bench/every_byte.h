// The work of a receiver that reads every byte of its records.
#pragma once

#include "dataplane/base/cpu.h"

#include <stdint.h>
#include <string.h>

WIDEST_VECTORS static uint64_t sum_every_byte(const uint8_t *bytes, size_t size) {
	uint64_t sum = 0;
	for (size_t i = 0; i < size / sizeof(sum); i++) {
		uint64_t word = 0;
		memcpy(&word, bytes + i * sizeof(word), sizeof(word));
		sum += word;
	}
	for (size_t i = size - size % sizeof(sum); i < size; i++)
		sum += bytes[i];
	return sum;
}
