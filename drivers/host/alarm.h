// A bell that a thread can sleep on.
#pragma once

#include "dataplane/base/bell.h"

#include <poll.h>
#include <weir.h>

struct alarm {
	_Alignas(64) struct bell bell;
	int fd;
};

int alarm_init(struct alarm *alarm, struct weir_error *error);
void alarm_free(struct alarm *alarm);
// Sleeps until the bell has rung, one of `fds` is ready or `timeout` (NEVER for none) has passed.
// fds[0] is the alarm's own to fill in. The bell is left to be answered.
void alarm_wait(struct alarm *alarm, struct pollfd *fds, size_t count, uint64_t timeout);
