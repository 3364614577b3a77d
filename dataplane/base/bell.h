// Tells another thread to look at shared state. It costs a system call only if that thread sleeps.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct bell {
	atomic_bool rung;
	atomic_bool asleep;
	void (*wake)(struct bell *bell); // may be NULL if the listener never sleeps
};

// Pairs with bell_sleep: either the ringer sees `asleep`, or the sleeper sees `rung`.
static inline void bell_ring(struct bell *bell) {
	if (!atomic_exchange(&bell->rung, true) && atomic_load(&bell->asleep) && bell->wake != NULL)
		bell->wake(bell);
}

// Whether it has rung since the last time. Look at the shared state afterwards.
static inline bool bell_answer(struct bell *bell) {
	return atomic_load_explicit(&bell->rung, memory_order_relaxed) &&
		atomic_exchange(&bell->rung, false);
}

// Whether the listener may now block. It calls bell_awake afterwards in either case.
static inline bool bell_sleep(struct bell *bell) {
	atomic_store(&bell->asleep, true);
	return !atomic_load(&bell->rung);
}

static inline void bell_awake(struct bell *bell) {
	atomic_store(&bell->asleep, false);
}
