#include "dataplane/runtime/poll_loop.h"

#include "dataplane/base/idle.h"

#include <rte_pause.h>

static void idle(struct poll_loop *loop, uint64_t due) {
	struct worker *worker = loop->worker;
	const struct port_queue *port = worker->transport.config.port;
	uint64_t idle_for = worker->now - worker->active_at;
	const enum idle_step step =
		loop->never_sleeps ? STEP_SPIN : idle_step(idle_for, worker->now, due);
	if (step == STEP_SPIN)
		rte_pause();
	else if (step == STEP_YIELD)
		loop->yield();
	else if (transport_prepare_sleep(&worker->transport))
		loop->sleep(
			loop, port != NULL ? port->wake_fd : -1,
			idle_timeout(
				idle_for, worker->now, due, port != NULL && port->wake_fd < 0));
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
