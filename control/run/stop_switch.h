// Asks a node to stop, from any thread or a signal handler. Asking twice gives up the last
// checkpoint. It starts zeroed, and remembers presses from before the node listens.
#pragma once

#include "dataplane/base/doorbell.h"

#include <sched.h>
#include <weir.h>

struct stop_switch {
	atomic_uint presses;
	// If set before a press, that is no user's: the node is to fail with this.
	const struct weir_error *_Atomic failure;
	atomic_uint ringing; // threads that may have the doorbell in hand
	struct doorbell *_Atomic doorbell;
};

static inline void stop_switch_press(struct stop_switch *stop) {
	stop->presses++;
	stop->ringing++;
	struct doorbell *doorbell = stop->doorbell;
	if (doorbell != NULL)
		doorbell_ring(doorbell);
	stop->ringing--;
}

static inline void stop_switch_connect(struct stop_switch *stop, struct doorbell *doorbell) {
	stop->doorbell = doorbell;
}

// The doorbell may be freed when this returns.
static inline void stop_switch_disconnect(struct stop_switch *stop) {
	stop->doorbell = NULL;
	while (stop->ringing > 0)
		sched_yield();
}
