// The fuzz targets on seeded noise. `./run fuzz` runs them under libFuzzer.
#include "tests/fuzz/pair.h"

#include <criterion/criterion.h>

static void feed(bool (*target)(struct weir_bytes)) {
	unsigned short seed[3] = {1};
	int accepted = 0;
	for (int round = 0; round < 2000; round++) {
		uint8_t input[600];
		// Small values make valid kinds, channels and sizes likely.
		for (size_t i = 0; i < sizeof(input); i++)
			input[i] = nrand48(seed) % 4 == 0
				? nrand48(seed) % (nrand48(seed) % 2 ? 256 : 6)
				: 0;
		accepted += target((struct weir_bytes){input, sizeof(input)});
	}
	cr_assert_gt(accepted, 100);
}

Test(fuzz, frames) {
	feed(fuzz_frames);
}

Test(fuzz, handshake) {
	feed(fuzz_handshake);
}
