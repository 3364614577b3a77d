// One turn of a task: barriers first, then input or output until something stops it.
#include "dataplane/base/units.h"
#include "dataplane/runtime/worker.h"

// A turn ends after this long, or after this much output, while that is still in the core's cache.
#define TURN_TIME (20 * MICROSECOND)
#define TURN_BYTES (128 * KIB)
#define TURN_FRAMES (PORT_BURST / 2)
// Reading the clock costs a fifth of a step that takes less than this, so such steps share a
// reading. Should they turn slow, the watchdog's takeover gives them away.
#define QUICK_STEP 250
#define QUICK_STEPS 8
// If the mempool itself was empty, nothing announces that it no longer is.
#define REFUSAL_RETRY (10 * MILLISECOND)

void task_wake(struct weir_task *task) {
	if (task->running && !list_holds(&task->run_node))
		list_append(&task->worker->runnable, &task->run_node);
}

static enum task_state state_of(const struct weir_task *task) {
	return counter_get(&task->counters.state);
}

// Books the time since the last change to the state that is ending.
static void enter(struct weir_task *task, enum task_state state) {
	struct task_counters *counters = &task->counters;
	uint64_t now = task->worker->transport.now;
	uint64_t elapsed = now - counter_get(&counters->since);
	counter_add(&counters->time[state_of(task)], elapsed);
	if (state_of(task) >= TASK_AWAITS_CREDIT)
		send_stream_count_wait(
			task->awaited, state_of(task) == TASK_AWAITS_NETWORK, elapsed);
	if (state_of(task) != TASK_IDLE)
		debloat_update(&task->debloat, elapsed, task->reader.ready_count);
	counter_set(&counters->since, now);
	counter_set(&counters->state, state);
}

void task_start(struct weir_task *task) {
	task->running = true;
	counter_set(&task->counters.since, task->worker->transport.now);
	for (uint32_t i = 0; i < task->info.channel_count; i++)
		reader_review(&task->inputs[i]);
	task_wake(task);
}

void task_input_ready(struct weir_task *task) {
	if (state_of(task) == TASK_IDLE)
		task_wake(task);
}

void on_output_progress(struct weir_task *task) {
	task_wake(task);
}

static int commit(struct weir_task *task) {
	uint32_t checkpoint = task->worker->seen.committed;
	if (checkpoint == task->commit_asked)
		return 0;
	task->commit_asked = checkpoint;
	if (task->op->commit != NULL &&
	    (task->op->commit(task, checkpoint) < 0 || task->error.fault != 0))
		return -1;
	if (!task->saves_later)
		task_set_committed(task, checkpoint);
	return 0;
}

static int produce(struct weir_task *task) {
	enum weir_step step = task->op->produce != NULL ? task->op->produce(task) : WEIR_STEP_DONE;
	task->produced_all = step == WEIR_STEP_DONE;
	if (step != WEIR_STEP_WAIT)
		task->wake_at = 0;
	else if (task->wake_at == 0)
		task->wake_at = NEVER;
	if (step < WEIR_STEP_FAILED || step > WEIR_STEP_DONE)
		return weir_fail(
			&task->error, "`produce` returned %d, which is no weir_step", step);
	return step == WEIR_STEP_FAILED ? -1 : 0;
}

static uint64_t timer_due(const struct weir_task *task) {
	return task->op->timer != NULL && !task->produced_all ? task->timer_at : NEVER;
}

static int fire_timer(struct weir_task *task) {
	task->timer_at = NEVER;
	return task->op->timer(task);
}

enum next_step {
	STEP_TIMER,
	STEP_READ,
	STEP_PRODUCE,
	STEP_END,
	STEP_BLOCKED,
	STEP_WORKING,
	STEP_IDLE
};

static enum next_step next_step(struct weir_task *task) {
	uint64_t now = task->worker->transport.now;
	if (task->writer.output.refused != NULL || !writer_drain(&task->writer))
		return STEP_BLOCKED;
	if (now < task->work_until)
		return STEP_WORKING;
	if (now >= timer_due(task))
		return STEP_TIMER;
	if (task->reader.ready_count > 0)
		return STEP_READ;
	if (task->reader.open_channels > 0 || now < task->wake_at)
		return STEP_IDLE;
	if (!task->produced_all)
		return STEP_PRODUCE;
	return atomic_load_explicit(&task->finished, memory_order_relaxed) ? STEP_IDLE : STEP_END;
}

bool task_takes_input(struct weir_task *task) {
	return task->error.fault == 0 && next_step(task) == STEP_READ &&
		!takeover_happened(&task->worker->takeover);
}

static int take_step(struct weir_task *task, enum next_step step) {
	if (step == STEP_READ)
		return reader_step(task);
	if (step == STEP_TIMER)
		return fire_timer(task);
	if (step == STEP_PRODUCE)
		return produce(task);
	if (!writer_settle(&task->writer))
		return 0;
	send_pool_finish(&task->writer.output);
	task->finished = true;
	doorbell_ring(task->worker->transport.config.control);
	return 0;
}

static void read_clock(struct weir_task *task, uint32_t steps_since) {
	struct transport *transport = &task->worker->transport;
	uint64_t before = transport->now;
	transport->now = transport->config.env->now(transport->config.env);
	task->steps_are_quick = transport->now - before < steps_since * QUICK_STEP;
}

static int work(struct weir_task *task) {
	const struct transport *transport = &task->worker->transport;
	const struct send_pool *output = &task->writer.output;
	const uint64_t end = transport->now + TURN_TIME;
	const uint32_t sealed = output->sealed;
	const uint64_t bytes = counter_get(&output->bytes);
	uint32_t untimed = 0;
	for (enum next_step step; (step = next_step(task)) < STEP_BLOCKED;) {
		// An aligned snapshot must not wait behind records that keep the overflow in use.
		if (barrier_advance(task) < 0)
			return -1;
		if (take_step(task, step) < 0 || task->error.fault != 0)
			return -1;
		if (++untimed == QUICK_STEPS || !task->steps_are_quick || step != STEP_READ ||
		    takeover_happened(&task->worker->takeover)) {
			read_clock(task, untimed);
			untimed = 0;
		}
		if (transport->now >= end || output->sealed - sealed >= TURN_FRAMES ||
		    counter_get(&output->bytes) - bytes >= TURN_BYTES)
			break;
	}
	if (untimed > 0)
		read_clock(task, untimed);
	return 0;
}

// Decides what the task waits for.
static void rest(struct weir_task *task) {
	struct send_pool *output = &task->writer.output;
	uint64_t now = task->worker->transport.now;
	uint64_t due = NEVER;
	enum next_step step = next_step(task);
	task->running = true;
	switch (step) {
	case STEP_BLOCKED:
		enter(task,
		      send_pool_awaits_network(output) ? TASK_AWAITS_NETWORK : TASK_AWAITS_CREDIT);
		task->awaited = output->refused;
		due = now + REFUSAL_RETRY;
		break;
	case STEP_WORKING:
		enter(task, TASK_WORKING);
		due = task->work_until;
		break;
	case STEP_IDLE:
		enter(task, TASK_IDLE);
		due = min_u64(task->wake_at > now ? task->wake_at : NEVER, timer_due(task));
		break;
	default:
		enter(task, TASK_QUEUED);
		task_wake(task);
	}
	if (step != STEP_BLOCKED)
		due = min_u64(due, writer_deadline(&task->writer));
	due = min_u64(
		due, min_u64(send_pool_flush(output, now), barrier_deadline(&task->barriers)));
	worker_set_timer(task, due);
}

static int poll_adapter(struct weir_task *task) {
	return task->poll != NULL ? task->poll(task) : 0;
}

static uint64_t records_moved(const struct task_counters *counters) {
	return counter_get(&counters->records_in) + counter_get(&counters->records_out);
}

int task_turn(struct weir_task *task) {
	struct task_counters *counters = &task->counters;
	uint64_t start = task->worker->transport.now;
	uint64_t records = records_moved(counters);
	// Waking a task in its own turn means nothing: it decides at the end what it waits for.
	task->running = false;
	task->in_turn = true;
	enter(task, TASK_BUSY);
	task->writer.output.refused = NULL;
	if (poll_adapter(task) < 0 || commit(task) < 0 || work(task) < 0)
		return -1;
	writer_drain(&task->writer);
	if (poll_adapter(task) < 0 || barrier_advance(task) < 0)
		return -1;

	uint64_t now = task->worker->transport.now;
	counter_add(&counters->turns, 1);
	if (records_moved(counters) != records) {
		if (counter_get(&counters->first_record_at) == 0)
			counter_set(&counters->first_record_at, start);
		counter_set(&counters->last_record_at, now);
	}
	task->in_turn = false;
	rest(task);
	return 0;
}
