#include "drivers/ports/memif/copier.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { BUFFERS = 40, ROOM_MAX = 9280, GUARD = 0xA5 };

// A peer may lay its buffers out in any way, and keep things of its own between them.
Test(copier, fills_the_buffers_and_nothing_between_them) {
	static struct copier copier;
	static uint8_t source[ROOM_MAX + BUFFERS];
	static uint8_t region[BUFFERS * (ROOM_MAX + 2)];
	static const size_t rooms[] = {640, 1536, 2048, COPIER_BUFFER_MAX, ROOM_MAX};
	srandom(3);
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = random();
	for (int trial = 0; trial < 500; trial++) {
		const size_t room = rooms[trial % COUNT_OF(rooms)];
		uint8_t *buffers[BUFFERS + 1] = {region + random() % BUFFERS};
		size_t sizes[BUFFERS];
		memset(region, GUARD, sizeof(region));
		for (int i = 0; i < BUFFERS; i++) {
			sizes[i] = random() % 2 ? room : random() % room;
			copier_add(&copier, buffers[i], room, source + i, sizes[i]);
			buffers[i + 1] = buffers[i] + room + (random() % 16 == 0);
		}
		copier_finish(&copier);
		bool sound = true;
		for (int i = 0; i < BUFFERS; i++)
			sound &= memcmp(buffers[i], source + i, sizes[i]) == 0 &&
				(buffers[i + 1] == buffers[i] + room || buffers[i][room] == GUARD);
		cr_assert(sound, "trial %d", trial);
	}
}
