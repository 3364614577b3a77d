#include "dataplane/runtime/poll_loop.h"

#include "dataplane/base/units.h"

#include <rte_pause.h>

#define SPIN_TIME (5 * MICROSECOND)
#define YIELD_TIME (60 * MICROSECOND)
// Sleeping for less than this costs more than it saves.
#define SLEEP_MIN (15 * MICROSECOND)
// A port that cannot wake us is polled after a quarter of the time that we have been idle.
#define POLL_DIVISOR 4
#define POLL_INTERVAL_MAX (2 * MILLISECOND)

static void idle(struct poll_loop *loop, uint64_t due) {
	const struct worker *worker = loop->worker;
	const struct port_queue *port = worker->transport.config.port;
	uint64_t idle_for = worker->now - worker->active_at;
	if (loop->never_sleeps || idle_for < SPIN_TIME) {
		rte_pause();
	} else if (idle_for < YIELD_TIME || due < worker->now + SLEEP_MIN) {
		loop->yield();
	} else {
		uint64_t timeout = due == NEVER ? NEVER : due - worker->now;
		if (port != NULL && port->wake_fd < 0)
			timeout = min_u64(
				timeout, min_u64(idle_for / POLL_DIVISOR, POLL_INTERVAL_MAX));
		loop->sleep(loop, port != NULL ? port->wake_fd : -1, timeout);
	}
}

void poll_loop_run(struct poll_loop *loop) {
	struct worker *worker = loop->worker;
	for (bool stopping = false; !stopping;) {
		// It takes one more step after the order to stop, to send the last acks.
		stopping = atomic_load_explicit(&loop->stop, memory_order_acquire);
		uint64_t due = worker_step(worker);
		if (takeover_is_final(&worker->takeover))
			return;
		if (!loop->stop && (due > worker->now || list_empty(&worker->runnable)))
			idle(loop, due);
	}
}
