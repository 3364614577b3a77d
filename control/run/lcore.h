// The loop of a worker's lcore: step while there is work, then spin, yield and sleep.
#pragma once

#include "dataplane/runtime/worker.h"
#include "drivers/os/waiter.h"

struct lcore {
	struct waiter waiter;
	struct worker *worker;
	_Atomic pid_t thread;
	bool never_sleeps;
	atomic_bool stop; // ring the alarm after setting it
};

// For host_launch, with a struct lcore.
int lcore_main(void *argument);
