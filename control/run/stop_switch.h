// Asks a node to stop, from any thread or a signal handler. Each request is called a press. A
// second press stops the node without waiting for a last checkpoint. The switch starts zeroed, and
// keeps presses from before the node started.
#pragma once

#include "dataplane/base/doorbell.h"

#include <sched.h>
#include <weir.h>

struct stop_switch {
	atomic_uint presses;
	// If this is set before a press, the node fails with this error instead of stopping.
	const struct weir_error *_Atomic failure;
	atomic_uint ringing;               // threads that may be using `doorbell`
	struct doorbell *_Atomic doorbell; // set by the node while it runs
};

static inline void stop_switch_press(struct stop_switch *stop) {
	stop->presses++;
	stop->ringing++;
	struct doorbell *doorbell = stop->doorbell;
	if (doorbell != NULL)
		doorbell_ring(doorbell);
	stop->ringing--;
}

// The doorbell may be freed when this returns.
static inline void stop_switch_disconnect(struct stop_switch *stop) {
	stop->doorbell = NULL;
	while (stop->ringing > 0)
		sched_yield();
}
