#include "drivers/os/system_env.h"

#include "drivers/os/clock.h"

#include <stdlib.h>

static uint64_t read_clock(struct env *env) {
	(void)env;
	return clock_now();
}

static uint64_t read_wall_clock(struct env *env) {
	(void)env;
	return clock_read(CLOCK_REALTIME);
}

static void draw_random(struct env *env, void *bytes, size_t size) {
	(void)env;
	arc4random_buf(bytes, size);
}

const struct env system_env = {read_clock, draw_random, read_wall_clock};
