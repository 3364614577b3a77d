// The job file and checkpoint targets, on seeded edits. `./run fuzz` runs them under libFuzzer.
#include "dataplane/base/units.h"
#include "tests/fuzz/pair.h"

#include <criterion/criterion.h>

// Half of the edits insert text that means something in YAML or JSON, and the others any byte.
static void append_edit(struct buffer *input, unsigned short seed[3]) {
	static const char *const words[] = {"",     "0",     "1",   "-1",   "9",  "4294967295",
	                                    "1e99", "1s",    "off", "null", "[]", "{}",
	                                    "\"\"", "*both", ": ",  "\n",   "#",  ","};
	uint8_t bytes[8];
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = nrand48(seed);
	bytes[5] %= 4;
	buffer_append(input, bytes, 6);
	const char *word = words[nrand48(seed) % COUNT_OF(words)];
	struct weir_bytes inserted = nrand48(seed) % 2 ? (struct weir_bytes){word, strlen(word)}
						       : (struct weir_bytes){bytes + 7, 1};
	buffer_append(input, &(uint8_t){inserted.size}, 1);
	buffer_append(input, inserted.data, inserted.size);
}

static void feed_edits(bool (*target)(struct weir_bytes), int rounds) {
	unsigned short seed[3] = {1};
	int accepted = 0;
	for (int round = 0; round < rounds; round++) {
		struct buffer input = {0};
		buffer_append(&input, &(uint8_t){round}, 1);
		if (round < 8)
			cr_assert(
				target(buffer_bytes(&input)),
				"sample %d is refused without an edit", round);
		for (long edits = 1 + nrand48(seed) % 2; edits > 0; edits--)
			append_edit(&input, seed);
		accepted += target(buffer_bytes(&input));
		buffer_free(&input);
	}
	cr_assert(accepted > rounds / 20 && accepted < rounds * 9 / 10, "%d accepted", accepted);
}

Test(fuzz, job_file) {
	feed_edits(fuzz_job_file, 5000);
}

Test(fuzz, checkpoint) {
	feed_edits(fuzz_checkpoint, 500);
}

// In each blob of the fixture with a window, gives the first entry a key that the input lacks and
// this many decimal places. Returns how many of those checkpoints are refused.
static int refusals_of_places(uint8_t places) {
	int refused = 0;
	for (uint8_t blob = 0; blob < 16; blob++) {
		const uint8_t input[] = {1, blob, 0, 4, 0, 0, 0,      1,      'x',   blob,
		                         0, 22,   0, 0, 0, 3, places, places, places};
		refused += !fuzz_checkpoint((struct weir_bytes){input, sizeof(input)});
	}
	return refused;
}

// Formatting such a sum would overrun a buffer.
Test(fuzz, a_restored_sum_with_too_many_decimal_places_is_refused) {
	cr_assert_gt(refusals_of_places(63), refusals_of_places(2));
}
