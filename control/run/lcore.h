// The loop of a worker's lcore: step while there is work, then spin, yield and sleep.
#pragma once

#include "dataplane/worker/worker.h"
#include "drivers/host/alarm.h"

struct lcore {
	struct alarm alarm;
	struct worker *worker;
	_Atomic pid_t thread;
	bool never_sleeps;
	atomic_bool stop; // ring the alarm after setting it
};

// For host_launch, with a struct lcore.
int lcore_main(void *argument);
