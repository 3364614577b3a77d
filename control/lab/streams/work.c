#include "control/lab/streams/work.h"

#include "dataplane/base/cpu.h"

#include <string.h>

// A message is 8-byte words that count up from this one. The last word may be cut short.
static uint64_t first_word(uint64_t number) {
	return (number + 1) * UINT64_C(0x9E3779B97F4A7C15);
}

WIDEST_VECTORS static void write_words(uint8_t *at, size_t size, uint64_t word) {
	for (size_t i = 0; i < size / sizeof(word); i++, word++)
		memcpy(at + i * sizeof(word), &word, sizeof(word));
	for (size_t i = size - size % sizeof(word); i < size; i++, word >>= 8)
		at[i] = (uint8_t)word;
}

WIDEST_VECTORS static uint64_t wrong_bits(const uint8_t *at, size_t size, uint64_t word) {
	uint64_t wrong = 0;
	for (size_t i = 0; i < size / sizeof(word); i++, word++) {
		uint64_t found = 0;
		memcpy(&found, at + i * sizeof(word), sizeof(word));
		wrong |= found ^ word;
	}
	for (size_t i = size - size % sizeof(word); i < size; i++, word >>= 8)
		wrong |= at[i] ^ (uint8_t)word;
	return wrong;
}

void work_write(void *message, size_t size, uint64_t number) {
	write_words(message, size, first_word(number));
}

bool work_check(const void *message, size_t size, uint64_t number) {
	return wrong_bits(message, size, first_word(number)) == 0;
}

struct arrival_meter arrival_meter_start(size_t message_size, uint64_t warm_up, uint64_t duration) {
	const uint64_t batch = work_batch(message_size);
	return (struct arrival_meter){warm_up, duration, batch, clock_now(), .next_reading = batch};
}

void arrival_meter_read_clock(struct arrival_meter *meter) {
	const struct arrivals all = {meter->messages, clock_now() - meter->started_at};
	if (all.nanoseconds < meter->warm_up)
		meter->from = all;
	if (meter->to.nanoseconds < meter->warm_up + meter->duration)
		meter->to = all;
	meter->next_reading = meter->messages + meter->batch;
}

struct arrivals arrival_meter_finish(struct arrival_meter *meter) {
	arrival_meter_read_clock(meter);
	if (meter->to.messages == meter->from.messages)
		return meter->to;
	return (struct arrivals){
		meter->to.messages - meter->from.messages,
		meter->to.nanoseconds - meter->from.nanoseconds};
}
