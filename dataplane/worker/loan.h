// Lets the control thread use a worker's port while an operator holds the worker up.
//
// A task's turn only queues things on links. It never calls the port or numbers a packet, so for as
// long as one turn lasts those can be borrowed. The worker says which turn it is in and looks for a
// borrower afterwards, with plain stores and loads; the borrower pays for the fence between them.
#pragma once

#include "dataplane/link/hub.h"

enum loan_state {
	LOAN_NONE,
	LOAN_HELD,
	LOAN_RETURNED,
	LOAN_KEPT, // the worker has been given up, and must touch nothing more
};

struct loan {
	_Atomic uint64_t turn; // a serial number, and below it the task's place; 0 between turns
	uint32_t turns;
	_Atomic enum loan_state state;
};

static inline void loan_begin_turn(struct loan *loan, uint32_t task) {
	atomic_store_explicit(
		&loan->turn, (uint64_t)++loan->turns << 32 | (task + 1), memory_order_release);
}

static inline uint32_t turn_task(uint64_t turn) {
	return (uint32_t)turn - 1;
}

bool loan_reclaim(struct loan *loan, struct hub *hub);

// False if the worker has been given up. Pairs with loan_take.
static inline bool loan_end_turn(struct loan *loan, struct hub *hub) {
	atomic_store_explicit(&loan->turn, 0, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	return atomic_load_explicit(&loan->state, memory_order_acquire) == LOAN_NONE ||
		loan_reclaim(loan, hub);
}

// Whether the turn has lasted so long that the port has been borrowed.
static inline bool loan_was_taken(const struct loan *loan) {
	return atomic_load_explicit(&loan->state, memory_order_relaxed) != LOAN_NONE;
}

static inline bool loan_is_kept(const struct loan *loan) {
	return atomic_load_explicit(&loan->state, memory_order_relaxed) == LOAN_KEPT;
}

// Whether the worker is still in this turn; if so, set the state to LOAN_RETURNED or LOAN_KEPT
// soon. `fence` must put a memory barrier on every running thread, and is NULL where there is only
// one.
bool loan_take(struct loan *loan, uint64_t turn, void (*fence)(void));
