#include "tests/sim/program.h"

#include "dataplane/graph/connector.h"
#include "drivers/endpoint/registry.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>

#define THREADS_MAX 32
#define SENDS_PER_STEP 40

static const struct weir_operator *operator_of(const struct program_thread *thread) {
	return thread->stage->traits & WEIR_SOURCE ? &numbers_operator : &collect_operator;
}

static int
take_event(struct program_thread *sink, struct weir_task *task, const struct weir_event *event) {
	switch (event->kind) {
	case WEIR_RECORDS:
		sink->open += event->batch.count;
		sink->taken_in_pause += sink->paused ? event->batch.count : 0;
		return collect_operator.process(task, &event->batch);
	case WEIR_DESCRIPTION:
		return collect_operator.describe(task, event->input, event->description);
	case WEIR_BARRIER:
		sink->sealed += sink->open;
		sink->open = 0;
		return collect_operator.snapshot(task, event->checkpoint);
	case WEIR_COMMIT:
		sink->sealed = 0;
		sink->commits++;
		return collect_operator.commit(task, event->checkpoint);
	default:
		return 0;
	}
}

static int receive(struct program_thread *sink) {
	struct weir_event event;
	int result = 0;
	if (sink->pauses)
		endpoint_limit_records(sink->endpoint, sink->room);
	while ((result = weir_receive(sink->endpoint, &event)) == 0) {
		if (take_event(sink, weir_endpoint_task(sink->endpoint), &event) < 0)
			return -1;
		if (sink->pauses && (event.kind == WEIR_BARRIER || event.kind == WEIR_COMMIT)) {
			sink->paused = event.kind == WEIR_BARRIER;
			endpoint_pause_input(sink->endpoint, sink->paused);
		}
		sink->most_held = max_u64(sink->most_held, sink->open + sink->sealed);
		if (sink->room != 0 && sink->open + sink->sealed >= sink->room)
			weir_await_commit(sink->endpoint);
	}
	return result;
}

static int send(struct program_thread *source) {
	int result = 0;
	for (int sends = 0; result == 0 && sends < SENDS_PER_STEP && !source->finished; sends++)
		result = numbers_send(source->endpoint, &source->finished);
	return result != 0 ? result : weir_wait(source->endpoint, -1, 0, 0);
}

static bool open_endpoint(struct program_thread *thread) {
	const struct weir_stage *stage = thread->stage;
	struct weir_error error;
	if (registry_claim(stage->registry, stage, thread->index, 0, &thread->endpoint, &error) !=
	    0)
		return false;
	weir_set_blocking(thread->endpoint, false);
	operator_of(thread)->open(weir_endpoint_task(thread->endpoint));
	thread->open = thread->sealed = 0;
	thread->finished = false;
	return true;
}

static void close_endpoint(struct program_thread *thread) {
	if (thread->endpoint != NULL)
		operator_of(thread)->close(weir_endpoint_task(thread->endpoint));
	weir_endpoint_close(thread->endpoint);
	thread->endpoint = NULL;
}

static void step(struct actor *actor) {
	struct program_thread *thread = (struct program_thread *)actor;
	const struct sim *sim = actor->node->sim;
	sim_schedule(actor, sim->now + thread->poll_interval);
	if (thread->endpoint == NULL) {
		// Check that the endpoint exists first, because waiting for it makes a system call
		// even with a timeout of 0.
		const struct task *task = sim_task(sim, thread->stage->info.index, thread->index);
		if (task == NULL || task->handle.data == NULL || !open_endpoint(thread))
			return;
	}
	const int result = thread->stage->traits & WEIR_SOURCE ? send(thread) : receive(thread);
	if (result == -1)
		cr_assert_fail(
			"seed %lu: %s", sim->config.seed,
			weir_task_error(weir_endpoint_task(thread->endpoint))->text);
	if (result == WEIR_CLOSED)
		close_endpoint(thread);
}

struct program *program_start(struct sim *sim, uint64_t poll_interval, uint32_t room) {
	struct program *program = aligned_alloc(
		_Alignof(struct program),
		sizeof(*program) + THREADS_MAX * sizeof(*program->threads));
	*program = (struct program){registry_new(&(struct weir_error){0})};
	for (struct weir_stage *stage = sim->job->stages;
	     stage < sim->job->stages + sim->job->stage_count; stage++) {
		stage->registry = program->registry;
		for (uint32_t i = 0; (stage->traits & WEIR_PROGRAM) && i < stage->info.parallelism;
		     i++) {
			cr_assert_lt(program->thread_count, THREADS_MAX);
			struct program_thread *thread = &program->threads[program->thread_count++];
			*thread = (struct program_thread){
				.stage = stage, i, poll_interval, .room = room};
			sim_add_actor(&sim->nodes[stage->places[i].node], &thread->actor, step);
			sim_schedule(&thread->actor, 0);
		}
	}
	return program;
}

void program_free(struct program *program, struct sim *sim) {
	for (uint32_t i = 0; i < sim->job->node_count; i++)
		sim_kill(sim, i);
	for (uint32_t i = 0; i < program->thread_count; i++)
		close_endpoint(&program->threads[i]);
	sim_free(sim);
	registry_free(program->registry);
	free(program);
}
