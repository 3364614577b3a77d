// A weir program whose operators go wrong in the way that their `fault` option names.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir.h>

static const struct weir_record record = {(const uint8_t *)"key", .key_size = 3};
static const struct weir_batch one = {&record, .count = 1};

static bool stage_has(const struct weir_stage *stage, const char *fault) {
	return strcmp(weir_option_text(stage, "fault"), fault) == 0;
}

static bool has(const struct weir_task *task, const char *fault) {
	return stage_has(weir_task_info(task)->stage, fault);
}

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	(void)error;
	return -stage_has(stage, "prepare");
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	(void)error;
	return -stage_has(stage, "inspect");
}

// With the fault "slow-NAME", says so in the file "entered", and then blocks until "release"
// exists.
static void block_if(const struct weir_stage *stage, const char *fault) {
	if (!stage_has(stage, fault))
		return;
	close(creat("entered", 0600));
	while (access("release", F_OK) < 0)
		usleep(1000);
}

static int
conclude(const struct weir_stage *stage, const uint64_t *tallies, struct weir_error *error) {
	(void)tallies;
	(void)error;
	block_if(stage, "slow-conclude");
	return -stage_has(stage, "conclude");
}

static int
succeed(const struct weir_stage *stage, const struct weir_run *run, struct weir_error *error) {
	(void)run;
	(void)error;
	return -stage_has(stage, "succeed");
}

static int open_task(struct weir_task *task) {
	return has(task, "emit-in-open") ? weir_emit(task, &one) : -has(task, "open");
}

static void close_task(struct weir_task *task) {
	block_if(weir_task_info(task)->stage, "slow-close");
}

// Blocks once, in the last task, and keeps emitting meanwhile if asked to.
static void block(struct weir_task *task) {
	const struct weir_task_info *info = weir_task_info(task);
	if (weir_task_data(task) != NULL ||
	    info->index + 1 < weir_stage_info(info->stage)->parallelism)
		return;
	weir_task_set_data(task, task);
	for (int64_t left = weir_option_integer(info->stage, "block"); left > 0; left -= 1000000) {
		usleep(1000);
		if (has(task, "emit-while-blocked"))
			weir_emit(task, &one);
	}
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	static uint8_t large[2048];
	void *values[WEIR_STATE_BATCH];
	block(task);
	if (has(task, "too-large")) // and takes no notice of the result
		weir_emit(task, &(struct weir_batch){NULL, large, 1, 8, sizeof(large)});
	if (has(task, "shapeless"))
		return weir_emit(task, &(struct weir_batch){NULL, large, 1, 8, 4});
	if (has(task, "save"))
		return weir_save(task, 0, (struct weir_bytes){0});
	if (has(task, "state"))
		return weir_state_lookup(task, batch, values);
	if (has(task, "greedy"))
		return (int)batch->count + 1;
	return has(task, "process") ? -1 : weir_emit(task, batch);
}

static enum weir_step produce(struct weir_task *task) {
	if (has(task, "no-step"))
		return 7;
	return has(task, "produce") ? WEIR_STEP_FAILED : WEIR_STEP_DONE;
}

static int snapshot(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	if (has(task, "emit-in-snapshot"))
		weir_emit(task, &one);
	return -has(task, "snapshot");
}

static int commit(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	return -has(task, "commit");
}

static int run(struct weir_task *task, struct weir_endpoint *endpoint) {
	if (has(task, "emit"))
		return weir_emit(task, &one);
	if (has(task, "send"))
		return weir_send(endpoint, &one);
	if (has(task, "run") || has(task, "early"))
		return -has(task, "run");
	for (struct weir_event event; weir_receive(endpoint, &event) == 0;)
		;
	for (;;)
		pause();
}

static const struct weir_option options[] = {
	{"fault", WEIR_TEXT, "none"}, {"block", WEIR_DURATION}, {NULL}};

int main(int argc, char **argv) {
	static const struct weir_operator relay = {
		"relay",
		.options = options,
		.traits = WEIR_PASSES,
		.prepare = prepare,
		.inspect = inspect,
		.conclude = conclude,
		.succeed = succeed,
		.open = open_task,
		.close = close_task,
		.process = process,
		.produce = produce,
		.snapshot = snapshot,
		.commit = commit};
	static const struct weir_operator sink = {
		"sink", .options = options, .traits = WEIR_SINK, .process = process};
	static const struct weir_operator thread = {
		"thread", .options = options, .traits = WEIR_SINK, .run = run};
	return weir_main(
		argc, argv, (const struct weir_operator *[]){&relay, &sink, &thread, NULL});
}
