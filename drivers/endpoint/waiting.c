// How an endpoint's thread waits for its worker: by blocking here, or on the descriptor.
#include "drivers/endpoint/internal.h"
#include "drivers/os/clock.h"

#include <sched.h>
#include <sys/eventfd.h>

// Waking a sleeping thread costs the worker more than a transfer does, so the thread yields for
// this long before it sleeps.
#define YIELD_TIME (30 * MICROSECOND)

static bool has_commit(const struct weir_endpoint *endpoint) {
	return endpoint->watches_commits && endpoint->committed != NULL;
}

static bool has_news(struct weir_endpoint *endpoint) {
	if (endpoint->closed)
		return true;
	if (!endpoint->is_source)
		return endpoint->current != NULL || mpsc_peek(&endpoint->sent) != NULL;
	return has_commit(endpoint) ||
		(endpoint->refusal != WEIR_NOT_REFUSED && mpsc_peek(&endpoint->returned) != NULL);
}

void endpoint_rearm(struct weir_endpoint *endpoint) {
	struct doorbell *doorbell = &endpoint->waiter.doorbell;
	eventfd_t rings = 0;
	doorbell_sleep(doorbell);
	eventfd_read(endpoint->waiter.fd, &rings);
	doorbell_answer(doorbell);
	if (has_news(endpoint))
		doorbell_ring(doorbell);
}

int endpoint_pause(struct weir_endpoint *endpoint) {
	struct doorbell *doorbell = &endpoint->waiter.doorbell;
	if (endpoint->closed)
		return WEIR_CLOSED;
	if (endpoint->nonblocking) {
		endpoint_rearm(endpoint);
		return WEIR_AGAIN;
	}
	for (uint64_t end = clock_now() + YIELD_TIME; !doorbell_answer(doorbell);) {
		struct pollfd own;
		if (clock_now() < end)
			sched_yield();
		else
			waiter_sleep(&endpoint->waiter, &own, 1, NEVER);
	}
	return endpoint->closed ? WEIR_CLOSED : 0;
}

void weir_set_blocking(struct weir_endpoint *endpoint, bool blocking) {
	endpoint->nonblocking = !blocking;
	if (blocking)
		doorbell_awake(&endpoint->waiter.doorbell);
	else
		endpoint_rearm(endpoint);
}

int weir_endpoint_fd(const struct weir_endpoint *endpoint) {
	return endpoint->waiter.fd;
}

int weir_wait(struct weir_endpoint *endpoint, int fd, short events, int64_t timeout) {
	uint64_t now = clock_now();
	uint64_t end = timeout < 0 ? NEVER : now + timeout;
	bool ready = false;
	for (doorbell_answer(&endpoint->waiter.doorbell);
	     !ready && !endpoint->closed && !has_commit(endpoint);
	     doorbell_answer(&endpoint->waiter.doorbell)) {
		struct pollfd fds[2] = {[1] = {.fd = fd, .events = events}};
		waiter_sleep(&endpoint->waiter, fds, 2, end == NEVER ? NEVER : end - now);
		ready = fds[1].revents != 0 || (now = clock_now()) >= end;
	}
	if (endpoint->nonblocking)
		endpoint_rearm(endpoint);
	return endpoint->closed ? WEIR_CLOSED : 0;
}
