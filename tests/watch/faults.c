#include "tests/watch/faults.h"

#include "tests/sim/sim.h"

#define PAUSE_LEAD (50 * MILLISECOND)

static struct sim *sim_of(const struct weir_task *task) {
	return (struct sim *)task->env;
}

// 0 for all tasks but the chosen one.
static uint64_t planted(const struct weir_task *task, const char *option) {
	const struct weir_stage *stage = task->info.stage;
	bool chosen = weir_option_integer(stage, "task") == task->info.index;
	return chosen ? weir_option_integer(stage, option) : 0;
}

static int explode(struct weir_task *task, const struct weir_batch *batch) {
	const struct weir_batch first = weir_batch_slice(batch, 0, 1);
	uint64_t *emitted = weir_tallies(task);
	for (uint64_t copies = weir_option_integer(task->info.stage, "copies"); *emitted < copies;
	     ++*emitted)
		if (weir_emit(task, &first) < 1)
			return 0;
	*emitted = 0;
	return 1;
}

static int linger(struct weir_task *task, const struct weir_batch *batch) {
	uint64_t now = weir_now(task);
	uint64_t every = weir_option_integer(task->info.stage, "every");
	uint64_t age = now + PAUSE_LEAD - sim_of(task)->nodes[0].controller->first_started_at;
	if (age < every || age % every >= planted(task, "pause"))
		return weir_emit(task, batch);
	weir_work_until(task, now + planted(task, "pause") - age % every);
	return 0;
}

static int save_slowly(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	sim_of(task)->spent += planted(task, "snapshot");
	return 0;
}

static enum weir_step dawdle(struct weir_task *task) {
	const struct weir_record record = {(const uint8_t *)"key", .key_size = 3};
	sim_of(task)->spent += planted(task, "block");
	weir_emit(task, &(struct weir_batch){.records = &record, .count = 1});
	weir_wake_at(task, weir_now(task) + 10 * MILLISECOND);
	return WEIR_STEP_WAIT;
}

static const struct weir_option options[] = {
	{"copies", WEIR_INTEGER, "1"},
	{"task", WEIR_INTEGER, "0"},
	{"snapshot", WEIR_DURATION, "0"},
	{"pause", WEIR_DURATION, "0"},
	{"every", WEIR_DURATION, "1s"},
	{"block", WEIR_DURATION, "0"},
	{NULL},
};

const struct weir_operator *const fault_operators[] = {
	&(const struct weir_operator){"explode", "", options, .process = explode},
	&(const struct weir_operator){
		"linger", "", options, .process = linger, .snapshot = save_slowly},
	&(const struct weir_operator){
		"dawdle", "", options, WEIR_SOURCE | WEIR_ENDLESS, .produce = dawdle},
	NULL,
};
