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
// Sleeps until the doorbell rings, one of `fds` is ready or `timeout` (NEVER for none) has passed.
// It overwrites fds[0] with its own eventfd. The caller then calls doorbell_answer.
void waiter_sleep(struct waiter *waiter, struct pollfd *fds, size_t count, uint64_t timeout);
