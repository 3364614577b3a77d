// Lets the control thread send heartbeats on a worker's port queue while an operator blocks that
// worker.
//
// During a task's turn the worker never calls the port or numbers a packet, so another thread can
// safely do both until the turn ends. The worker publishes which turn it is in, and after each turn
// checks whether its port was taken. It uses no fence for this, to keep turns cheap. The control
// thread supplies the fence instead, with membarrier.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum takeover_state {
	TAKEOVER_NONE,
	TAKEOVER_HELD,
	TAKEOVER_RETURNED,
	TAKEOVER_FINAL, // the watchdog has abandoned the worker, which must touch nothing more
};

struct port_takeover {
	_Atomic uint64_t turn; // a serial number << 32, plus the task's index + 1; 0 between turns
	uint32_t turns;
	_Atomic enum takeover_state state;
};

static inline void takeover_begin_turn(struct port_takeover *takeover, uint32_t task) {
	atomic_store_explicit(
		&takeover->turn, (uint64_t)++takeover->turns << 32 | (task + 1),
		memory_order_release);
}

static inline uint32_t turn_task(uint64_t turn) {
	return (uint32_t)turn - 1;
}

// Returns whether the port was taken over during the turn. If so, call takeover_reclaim. Pairs with
// takeover_try.
static inline bool takeover_end_turn(struct port_takeover *takeover) {
	atomic_store_explicit(&takeover->turn, 0, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	return atomic_load_explicit(&takeover->state, memory_order_acquire) != TAKEOVER_NONE;
}

// Waits until the control thread has given the port back. False if it never will.
bool takeover_reclaim(struct port_takeover *takeover);

// Whether the current turn has lasted so long that the control thread has taken the port.
static inline bool takeover_happened(const struct port_takeover *takeover) {
	return atomic_load_explicit(&takeover->state, memory_order_relaxed) != TAKEOVER_NONE;
}

static inline bool takeover_is_final(const struct port_takeover *takeover) {
	return atomic_load_explicit(&takeover->state, memory_order_relaxed) == TAKEOVER_FINAL;
}

// Takes the port if the worker is still in this turn, and returns whether it did. The caller must
// then soon set the state to TAKEOVER_RETURNED or TAKEOVER_FINAL. `fence` must put a memory barrier
// on every running thread. It is NULL in the simulator, which has one thread.
bool takeover_try(struct port_takeover *takeover, uint64_t turn, void (*fence)(void));
