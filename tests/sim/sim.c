// Virtual time: the random numbers, the clock, and the loop that runs whichever actor is due first.
#include "tests/sim/sim.h"

#include <criterion/criterion.h>
#include <rte_eal.h>

#define AUDIT_EVERY 2048

static uint64_t next_random(struct sim *sim) {
	uint64_t value = sim->random_state += UINT64_C(0x9E3779B97F4A7C15);
	value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
	value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
	return value ^ value >> 31;
}

uint64_t sim_random(struct sim *sim, uint64_t below) {
	return below > 0 ? next_random(sim) % below : 0;
}

bool sim_chance(struct sim *sim, double chance) {
	return chance > 0 && (double)(next_random(sim) >> 11) < chance * 0x1p53;
}

static uint64_t read_clock(struct env *env) {
	struct sim *sim = (struct sim *)env;
	return sim->now + (sim->spent += CLOCK_READ_COST);
}

static uint64_t read_wall_clock(struct env *env) {
	return read_clock(env) + ((struct sim *)env)->wall_offset;
}

static void draw_random(struct env *env, void *bytes, size_t size) {
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = next_random((struct sim *)env);
}

static void put_in_queue(struct sim *sim, struct actor *actor, uint32_t place) {
	sim->queue[place] = actor;
	actor->place = place;
}

static void set_due(struct actor *actor, uint64_t due) {
	struct sim *sim = actor->node->sim;
	uint32_t place = actor->place;
	actor->due = due;
	for (; place > 0 && sim->queue[(place - 1) / 2]->due > due; place = (place - 1) / 2)
		put_in_queue(sim, sim->queue[(place - 1) / 2], place);
	for (uint32_t child; (child = 2 * place + 1) < sim->actor_count; place = child) {
		child += child + 1 < sim->actor_count &&
			sim->queue[child + 1]->due < sim->queue[child]->due;
		if (sim->queue[child]->due >= due)
			break;
		put_in_queue(sim, sim->queue[child], place);
	}
	put_in_queue(sim, actor, place);
}

void sim_schedule(struct actor *actor, uint64_t time) {
	time = max_u64(time, max_u64(actor->busy_until, actor->node->sim->now));
	if (time < actor->due)
		set_due(actor, time);
}

static void ring(struct doorbell *doorbell) {
	const struct sim *sim = ((struct actor *)doorbell)->node->sim;
	sim_schedule((struct actor *)doorbell, sim->now + sim->spent);
}

void sim_add_actor(struct sim_node *node, struct actor *actor, void (*step)(struct actor *)) {
	*actor = (struct actor){{.asleep = true, .wake = ring}, node, step, NEVER};
	struct sim *sim = node->sim;
	struct actor **longer = reallocarray(sim->queue, sim->actor_count + 1, sizeof(*longer));
	cr_assert(longer != NULL);
	sim->queue = longer;
	put_in_queue(sim, actor, sim->actor_count++);
}

static void start_eal(void) {
	static bool started;
	char *arguments[] = {
		"sim",
		"--no-huge",
		"-m",
		"4096",
		"--no-shconf",
		"--no-pci",
		"--no-telemetry",
		"--log-level=*:error"};
	cr_assert(started || rte_eal_init(COUNT_OF(arguments), arguments) >= 0);
	started = true;
}

struct sim_config sim_calm(uint64_t seed) {
	return (struct sim_config){
		seed, 10, 5 * MICROSECOND, 16 * MIB, .weather.storage_delay = 200 * MICROSECOND};
}

struct sim *
sim_new(struct sim_config config, uint32_t nodes, uint32_t workers, const char *stages,
        const char *settings, const struct weir_operator *const *operators) {
	struct weir_error error;
	struct sim *sim = calloc(1, sizeof(*sim));
	start_eal();
	*sim = (struct sim){
		{read_clock, draw_random, read_wall_clock},
		config,
		SECOND,
		.wall_offset = 1700000000 * SECOND,
		.random_state = config.seed};
	heap_regions_init(&sim->regions);
	sim->job = sim_load_job(nodes, workers, stages, settings, operators);
	sim->plan = plan_new(sim->job, &error);
	cr_assert(sim->plan != NULL, "%s", error.text);
	sim->nodes = calloc(nodes, sizeof(*sim->nodes));
	sim->storage = sim->job->settings.checkpoint.dir != NULL ? sim_storage_new(sim) : NULL;
	for (uint32_t i = 0; i < nodes; i++)
		sim_add_node(sim, i);
	return sim;
}

void sim_free(struct sim *sim) {
	// A node that stops may still touch the queue, which holds the actors of all nodes.
	for (uint32_t i = 0; i < sim->job->node_count; i++)
		sim_kill(sim, i);
	for (uint32_t i = 0; i < sim->job->node_count; i++)
		sim_free_node(sim, i);
	cr_assert(
		heap_regions_free(&sim->regions), "seed %lu: a region is still mapped",
		sim->config.seed);
	if (sim->storage != NULL)
		sim->storage->ops->free(sim->storage);
	plan_free(sim->plan);
	job_free(sim->job);
	buffer_free(&sim->tcp.in_flight);
	free(sim->queue);
	free(sim->nodes);
	free(sim);
}

static bool all_over(const struct sim *sim) {
	bool any = false;
	for (uint32_t i = 0; i < sim->job->node_count; i++) {
		if (sim->nodes[i].controller != NULL &&
		    sim->nodes[i].controller->phase != CONTROLLER_OVER)
			return false;
		any |= sim->nodes[i].controller != NULL;
	}
	return any;
}

bool sim_run(struct sim *sim, uint64_t duration) {
	uint64_t end = sim->now + duration;
	for (uint64_t steps = 1; sim->queue[0]->due <= end; steps++) {
		struct actor *actor = sim->queue[0];
		sim->now = actor->due;
		sim->spent = 0;
		bool paused = actor->node->paused_until > sim->now;
		set_due(actor, paused ? actor->node->paused_until : NEVER);
		if (!paused)
			actor->step(actor);
		if (steps % (AUDIT_EVERY * sim->actor_count / 8) == 0)
			sim_audit(sim);
		if (actor == &actor->node->control && all_over(sim))
			return true;
	}
	sim->now = end;
	sim->spent = 0;
	tcp_catch_up(sim);
	return all_over(sim);
}

void sim_finish(struct sim *sim, uint64_t patience) {
	bool over = sim_run(sim, patience);
	for (uint32_t i = 0; i < sim->job->node_count; i++) {
		const struct controller *controller = sim->nodes[i].controller;
		cr_assert(
			controller->phase != CONTROLLER_OVER ||
				controller->close_frame.reason == CLOSE_FINISHED,
			"seed %lu: node %u: %s", sim->config.seed, i, controller->outcome.text);
	}
	cr_assert(
		over, "seed %lu: no progress; the first node is in phase %d of generation %u",
		sim->config.seed, sim->nodes[0].controller->phase,
		sim->nodes[0].controller->attempt_number);
}
