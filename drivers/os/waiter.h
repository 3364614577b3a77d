// A doorbell that a thread can sleep on.
#pragma once

#include "dataplane/base/doorbell.h"

#include <poll.h>
#include <weir.h>

struct waiter {
	_Alignas(64) struct doorbell doorbell;
	int fd;
};

int waiter_init(struct waiter *waiter, struct weir_error *error);
void waiter_free(struct waiter *waiter);
// Sleeps until the doorbell has rung, one of `fds` is ready or `timeout` (NEVER for none) has
// passed. fds[0] is the alarm's own to fill in. The doorbell is left to be answered.
void waiter_sleep(struct waiter *waiter, struct pollfd *fds, size_t count, uint64_t timeout);
