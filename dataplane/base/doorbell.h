// Tells another thread to look at shared state. It costs a system call only if that thread sleeps.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct doorbell {
	atomic_bool rung;
	atomic_bool asleep;
	void (*wake)(struct doorbell *doorbell); // may be NULL if the listener never sleeps
};

// Pairs with doorbell_sleep: either the ringer sees `asleep`, or the sleeper sees `rung`.
static inline void doorbell_ring(struct doorbell *doorbell) {
	if (!atomic_exchange(&doorbell->rung, true) && atomic_load(&doorbell->asleep) &&
	    doorbell->wake != NULL)
		doorbell->wake(doorbell);
}

// Whether the doorbell has rung since the last call. Read the shared state after this call.
static inline bool doorbell_answer(struct doorbell *doorbell) {
	return atomic_load_explicit(&doorbell->rung, memory_order_relaxed) &&
		atomic_exchange(&doorbell->rung, false);
}

// Whether the listener may now block. It calls doorbell_awake afterwards in either case.
static inline bool doorbell_sleep(struct doorbell *doorbell) {
	atomic_store(&doorbell->asleep, true);
	return !atomic_load(&doorbell->rung);
}

static inline void doorbell_awake(struct doorbell *doorbell) {
	atomic_store(&doorbell->asleep, false);
}
