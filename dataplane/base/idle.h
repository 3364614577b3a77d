// What a polling thread does when it has no work: it spins, then yields the CPU, and then sleeps.
#pragma once

#include "dataplane/base/units.h"

#include <stdbool.h>

#define IDLE_SPIN_TIME (5 * MICROSECOND)
#define IDLE_YIELD_TIME (60 * MICROSECOND)
// Sleeping for less than this costs more than it saves.
#define IDLE_SLEEP_MIN (15 * MICROSECOND)
// A port that cannot wake the thread is polled after a quarter of the time that it has been idle.
#define IDLE_POLL_DIVISOR 4
#define IDLE_POLL_INTERVAL_MAX (2 * MILLISECOND)

enum idle_step { STEP_SPIN, STEP_YIELD, STEP_SLEEP };

// `due` is when the thread's next timer is, or NEVER.
static inline enum idle_step idle_step(uint64_t idle_for, uint64_t now, uint64_t due) {
	if (idle_for < IDLE_SPIN_TIME)
		return STEP_SPIN;
	return idle_for < IDLE_YIELD_TIME || due < now + IDLE_SLEEP_MIN ? STEP_YIELD : STEP_SLEEP;
}

// How long to sleep; NEVER for no limit.
static inline uint64_t idle_timeout(uint64_t idle_for, uint64_t now, uint64_t due, bool must_poll) {
	const uint64_t timeout = due == NEVER ? NEVER : due - min_u64(due, now);
	const uint64_t interval = min_u64(idle_for / IDLE_POLL_DIVISOR, IDLE_POLL_INTERVAL_MAX);
	return must_poll ? min_u64(timeout, interval) : timeout;
}
