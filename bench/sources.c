// The weir command line with two more endless sources, for records that `generate` does not make.
// Like `generate`, both cycle through a million 8-byte keys. It also has a sink that reads every
// byte.
#include "bench/every_byte.h"
#include "bench/mixed.h"

#include <string.h>
#include <weir.h>

enum { KEYS = 1000000, BATCH = 128, BATCHES = 8, AMOUNTS = 1024, DIGITS = 4 };

// The task's first counter in weir_tallies is the number of its next record.
static void next_keys(struct weir_task *task, uint64_t keys[BATCH]) {
	uint64_t key = *weir_tallies(task) % KEYS;
	for (int i = 0; i < BATCH; i++, key = key + 1 < KEYS ? key + 1 : 0)
		keys[i] = key;
}

static enum weir_step make_mixed(struct weir_task *task) {
	static _Alignas(64) uint8_t filler[MIXED_SIZE_MAX];
	uint64_t *next = weir_tallies(task);
	uint64_t keys[BATCH];
	struct weir_record records[BATCH];
	next_keys(task, keys);
	for (int i = 0; i < BATCH; i++)
		records[i] = (struct weir_record){
			(uint8_t *)&keys[i], filler, sizeof(*keys),
			mixed_size(*next + i) - sizeof(*keys)};
	const int taken = weir_emit(task, &(struct weir_batch){.records = records, .count = BATCH});
	if (taken < 0)
		return WEIR_STEP_FAILED;
	*next += taken;
	return WEIR_STEP_MORE;
}

static char amounts[AMOUNTS][DIGITS];

static int spell_amounts(struct weir_stage *stage, struct weir_error *error) {
	(void)stage;
	(void)error;
	for (int i = 0; i < AMOUNTS; i++)
		for (int place = DIGITS, rest = 1000 + i; place-- > 0; rest /= 10)
			amounts[i][place] = (char)('0' + rest % 10);
	return 0;
}

static enum weir_step make_amounts(struct weir_task *task) {
	uint64_t *next = weir_tallies(task);
	for (int batch = 0, taken = 1; batch < BATCHES && taken > 0; batch++, *next += taken) {
		uint64_t keys[BATCH];
		uint8_t *values[BATCH];
		next_keys(task, keys);
		if ((taken = weir_reserve(task, keys, sizeof(*keys), DIGITS, BATCH, values)) < 0)
			return WEIR_STEP_FAILED;
		const uint64_t first = *next;
		for (int i = 0; i < taken; i++)
			memcpy(values[i], amounts[(first + i) % AMOUNTS], DIGITS);
	}
	return WEIR_STEP_MORE;
}

static int read_every_byte(struct weir_task *task, const struct weir_batch *batch) {
	uint64_t *sum = weir_tallies(task);
	if (batch->records == NULL)
		*sum += sum_every_byte(batch->packed, (size_t)batch->count * batch->record_size);
	for (uint32_t i = 0; batch->records != NULL && i < batch->count; i++)
		*sum += sum_every_byte(batch->records[i].key, batch->records[i].key_size) +
			sum_every_byte(batch->records[i].value, batch->records[i].value_size);
	return (int)batch->count;
}

int main(int argc, char **argv) {
	static const struct weir_operator mixed = {
		.name = "generate-mixed",
		.help = "Makes records of 16 to 1,023 bytes",
		.traits = WEIR_SOURCE | WEIR_ENDLESS,
		.produce = make_mixed,
	};
	static const struct weir_operator numbers = {
		.name = "generate-amounts",
		.help = "Makes records whose values are numbers of four digits, as text",
		.traits = WEIR_SOURCE | WEIR_ENDLESS,
		.prepare = spell_amounts,
		.produce = make_amounts,
	};
	static const struct weir_operator reader = {
		.name = "read-every-byte",
		.help = "Reads each record's key and value, and drops it",
		.traits = WEIR_SINK,
		.process = read_every_byte,
	};
	return weir_main(
		argc, argv, (const struct weir_operator *[]){&mixed, &numbers, &reader, NULL});
}
