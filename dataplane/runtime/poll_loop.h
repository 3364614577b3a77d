// The loop of a worker's thread. It steps the worker while there is work. When there is none it
// spins, then yields the CPU, and then sleeps.
#pragma once

#include "dataplane/runtime/worker.h"

struct poll_loop {
	struct worker *worker;
	bool never_sleeps;
	atomic_bool stop; // ring the worker's doorbell after setting it
	int (*yield)(void);
	// Until the worker's doorbell rings, `fd` (-1 for none) is readable, or the timeout (NEVER
	// for none) has passed.
	void (*sleep)(struct poll_loop *loop, int fd, uint64_t timeout);
};

// Returns after `stop`, or once the watchdog has abandoned the worker.
void poll_loop_run(struct poll_loop *loop);
