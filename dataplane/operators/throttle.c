// A stand-in for slow user code. The task counts as busy for its delay, but the worker goes on
// serving other tasks, as it would if this one had a core of its own.
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/operators/synthetic.h"

#include <stdlib.h>

// If the worker wakes late, the task makes up for at most this much lost time.
#define CATCH_UP MILLISECOND

struct throttle {
	uint64_t delay;
	uint64_t free_at;
};

static int open_task(struct weir_task *task) {
	struct throttle *throttle = calloc(1, sizeof(*throttle));
	if (throttle == NULL)
		return error_no_memory(weir_task_error(task));
	throttle->delay = weir_option_integer(weir_task_info(task)->stage, "delay");
	weir_task_set_data(task, throttle);
	return 0;
}

static void close_task(struct weir_task *task) {
	free(weir_task_data(task));
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	struct throttle *throttle = weir_task_data(task);
	if (throttle->delay == 0)
		return weir_emit(task, batch);
	uint64_t now = weir_now(task);
	if (throttle->free_at + CATCH_UP < now)
		throttle->free_at = now;
	uint32_t count = min_u64(batch->count, 1 + (now - throttle->free_at) / throttle->delay);
	struct weir_batch due = weir_batch_slice(batch, 0, count);
	int taken = weir_emit(task, &due);
	if (taken > 0) {
		throttle->free_at += taken * throttle->delay;
		weir_work_until(task, throttle->free_at);
	}
	return taken;
}

static const struct weir_option options[] = {
	{"delay", WEIR_DURATION, "0s", .tuning = true, .help = "Work for each record"},
	{NULL},
};

const struct weir_operator throttle_operator = {
	.name = "throttle",
	.help = "Passes records on, taking a set time for each",
	.options = options,
	.traits = WEIR_PASSES | WEIR_KEYS_ONLY,
	.open = open_task,
	.close = close_task,
	.process = process,
};
