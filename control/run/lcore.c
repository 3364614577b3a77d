#include "control/run/lcore.h"

#include "drivers/os/clock.h"

#include <rte_pause.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SPIN_TIME (5 * MICROSECOND)
#define YIELD_TIME (60 * MICROSECOND)
// Sleeping for less than this costs more than it saves.
#define SLEEP_MIN (15 * MICROSECOND)
// A port that cannot wake us is polled after a quarter of the time that we have been idle.
#define POLL_DIVISOR 4
#define POLL_INTERVAL_MAX (2 * MILLISECOND)

static void idle(struct lcore *lcore, uint64_t due) {
	const struct worker *worker = lcore->worker;
	const struct port_queue *port = worker->transport.config.port;
	uint64_t now = worker->transport.now;
	uint64_t idle_for = now - worker->active_at;
	if (lcore->never_sleeps || idle_for < SPIN_TIME) {
		rte_pause();
	} else if (idle_for < YIELD_TIME || due < now + SLEEP_MIN) {
		sched_yield();
	} else {
		uint64_t timeout = due == NEVER ? NEVER : due - now;
		if (port != NULL && port->wake_fd < 0)
			timeout = min_u64(
				timeout, min_u64(idle_for / POLL_DIVISOR, POLL_INTERVAL_MAX));
		struct pollfd fds[2] = {
			[1] = {.fd = port != NULL ? port->wake_fd : -1, .events = POLLIN}};
		waiter_sleep(&lcore->waiter, fds, 2, timeout);
	}
}

int lcore_main(void *argument) {
	struct lcore *lcore = argument;
	lcore->thread = gettid();
	prctl(PR_SET_TIMERSLACK, MICROSECOND);
	for (bool stopping = false; !stopping;) {
		// One more step after the order, to send the last acks.
		stopping = atomic_load_explicit(&lcore->stop, memory_order_acquire);
		uint64_t due = worker_step(lcore->worker);
		if (takeover_is_final(&lcore->worker->takeover))
			break;
		if (!lcore->stop &&
		    (due > lcore->worker->transport.now || list_empty(&lcore->worker->runnable)))
			idle(lcore, due);
	}
	return 0;
}
