// Asks a node to stop, from any thread or a signal handler. Asking twice gives up the last
// checkpoint. It starts zeroed, and remembers presses from before the node listens.
#pragma once

#include "dataplane/base/bell.h"

#include <sched.h>
#include <weir.h>

struct stop_switch {
	atomic_uint presses;
	// If set before a press, that is no user's: the node is to fail with this.
	const struct weir_error *_Atomic failure;
	atomic_uint ringing; // threads that may have the bell in hand
	struct bell *_Atomic bell;
};

static inline void stop_switch_press(struct stop_switch *stop) {
	stop->presses++;
	stop->ringing++;
	struct bell *bell = stop->bell;
	if (bell != NULL)
		bell_ring(bell);
	stop->ringing--;
}

static inline void stop_switch_connect(struct stop_switch *stop, struct bell *bell) {
	stop->bell = bell;
}

// The bell may be freed when this returns.
static inline void stop_switch_disconnect(struct stop_switch *stop) {
	stop->bell = NULL;
	while (stop->ringing > 0)
		sched_yield();
}
