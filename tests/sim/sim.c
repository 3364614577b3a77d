// The event loop, and nodes that start and die.
#include "tests/sim/sim.h"

#include "control/job/operators.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <stdio.h>

#define CLOCK_READ_COST 40
#define AUDIT_EVERY 2048
#define OPERATORS_MAX 64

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

static uint64_t read_clock(struct world *world) {
	struct sim *sim = (struct sim *)world;
	return sim->now + (sim->spent += CLOCK_READ_COST);
}

static uint64_t read_wall_clock(struct world *world) {
	return read_clock(world) + ((struct sim *)world)->wall_offset;
}

static void draw_random(struct world *world, void *bytes, size_t size) {
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = next_random((struct sim *)world);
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

static void ring(struct bell *bell) {
	const struct sim *sim = ((struct actor *)bell)->node->sim;
	sim_schedule((struct actor *)bell, sim->now + sim->spent);
}

static void add_actor(struct sim_node *node, struct actor *actor, void (*step)(struct actor *)) {
	*actor = (struct actor){{.asleep = true, .wake = ring}, node, step, NEVER};
	put_in_queue(node->sim, actor, node->sim->actor_count++);
}

static void step_worker(struct actor *actor) {
	struct sim_worker *seat = (struct sim_worker *)actor;
	struct sim *sim = actor->node->sim;
	if (seat->worker == NULL)
		return;
	uint64_t due = worker_step(seat->worker);
	actor->busy_until = sim->now + sim->spent + CLOCK_READ_COST;
	sim_schedule(actor, min_u64(due, nic_next_arrival(&seat->nic)));
}

static void step_control(struct actor *actor) {
	struct member *member = actor->node->member;
	bell_answer(&actor->bell);
	actor->busy_until = actor->node->sim->now + MICROSECOND;
	if (member != NULL && member->phase != MEMBER_OVER)
		sim_schedule(actor, member_step(member, actor->node->sim->now));
}

// Any of those that wait, as threads would finish them in any order. NULL if there is none.
static struct chore *pick_chore(struct sim_node *node) {
	struct chore **chores = (struct chore **)node->chores.data;
	size_t count = node->chores.size / sizeof(*chores);
	if (count == 0)
		return NULL;
	size_t place = sim_random(node->sim, count);
	struct chore *chore = chores[place];
	chores[place] = chores[count - 1];
	node->chores.size -= sizeof(*chores);
	return chore;
}

static void await_chore(struct sim_node *node) {
	struct sim *sim = node->sim;
	if (node->chores.size > 0)
		sim_schedule(
			&node->chore_runner,
			sim->now + MICROSECOND +
				sim_random(sim, sim->config.weather.storage_delay));
}

static void step_chores(struct actor *actor) {
	struct sim_node *node = actor->node;
	struct chore *chore = pick_chore(node);
	if (chore == NULL)
		return;
	chore->work(chore);
	mailbox_post(&node->platform.finished, &chore->letter);
	bell_ring(node->platform.control);
	await_chore(node);
}

static void submit(struct platform *platform, struct chore *chore) {
	struct sim_node *node = (struct sim_node *)platform;
	buffer_append(&node->chores, &chore, sizeof(chore));
	await_chore(node);
}

static uint32_t workers_of(const struct sim_node *node) {
	return node->sim->job->nodes[node->index].worker_count;
}

static void skip_sequences(struct worker *worker, uint32_t count) {
	for (struct input_channel *in = worker->inputs; in < worker->inputs + worker->input_count;
	     in++) {
		in->received = in->consumed = in->received_at_recall = in->sender.sealed = count;
		in->limit = in->announced_limit += count;
	}
	for (struct output_channel *out = worker->outputs;
	     out < worker->outputs + worker->output_count; out++) {
		out->released = out->reported_sealed = out->status.sealed = count;
		out->credit.limit += count;
	}
}

static void start_workers(struct platform *platform, struct worker *const *workers) {
	struct sim_node *node = (struct sim_node *)platform;
	for (uint32_t i = 0; i < workers_of(node); i++) {
		skip_sequences(workers[i], node->sim->config.first_sequence);
		node->workers[i].worker = workers[i];
		sim_schedule(&node->workers[i].actor, 0);
	}
}

static void stop_workers(struct platform *platform) {
	struct sim_node *node = (struct sim_node *)platform;
	for (uint32_t i = 0; i < workers_of(node); i++) {
		if (node->member != NULL) // a process that has not been killed sends its last acks
			step_worker(&node->workers[i].actor);
		node->workers[i].worker = NULL;
	}
}

static void ignore_reply(void *context, uint64_t request, const json_t *answer) {
	(void)context, (void)request, (void)answer;
}

static void add_node(struct sim *sim, uint32_t index) {
	static unsigned pools_made;
	struct sim_node *node = &sim->nodes[index];
	*node = (struct sim_node){
		{&sim->world, &node->control.bell, node->seats,
	         sim->job->settings.security.key_file != NULL ? node->key : NULL, sim->storage,
	         .start = start_workers, .stop = stop_workers, .submit = submit},
		sim,
		index,
		sim->plan,
		{.reply = ignore_reply}};
	node->workers = calloc(workers_of(node), sizeof(*node->workers));
	add_actor(node, &node->control, step_control);
	add_actor(node, &node->chore_runner, step_chores);
	for (uint32_t i = 0; i < workers_of(node); i++) {
		struct sim_worker *worker = &node->workers[i];
		char name[RTE_MEMPOOL_NAMESIZE];
		snprintf(name, sizeof(name), "sim%u", pools_made++);
		// Exactly what the plan asks for and the port holds, so that an underestimate
		// shows.
		uint32_t size = sim->plan->frames[sim->plan->first_worker[index] + i] + NIC_RING +
			ETHERNET_STAGED_MAX;
		worker->pool = rte_pktmbuf_pool_create(
			name, size, 0, PORT_MBUF_PRIVATE,
			RTE_PKTMBUF_HEADROOM + sim->job->settings.network.mtu + ETHERNET_HEADER_MAX,
			SOCKET_ID_ANY);
		cr_assert(worker->pool != NULL, "no mempool: %s", rte_strerror(rte_errno));
		add_actor(node, &worker->actor, step_worker);
		nic_init(worker);
		node->seats[i] = (struct worker_seat){worker->pool, NULL, &worker->actor.bell};
	}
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

struct job *sim_load_job(
	uint32_t nodes, uint32_t workers, const char *stages, const char *settings,
	const struct weir_operator *const *operators) {
	const struct weir_operator *all[OPERATORS_MAX] = {0};
	const struct weir_operator *const *lists[] = {
		builtin_operators, workload_operators, operators};
	size_t count = 0;
	for (size_t list = 0; list < COUNT_OF(lists); list++)
		for (size_t i = 0; lists[list] != NULL && lists[list][i] != NULL; i++)
			all[count++] = lists[list][i];
	char *text = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&text, &size);
	fputs("name: sim\nnodes:\n", file);
	for (uint32_t i = 0; i < nodes; i++)
		fprintf(file, "- {name: n%u, address: 10.0.%u.%u/16, workers: %u}\n", i, i / 250,
		        i % 250 + 1, workers);
	fprintf(file, "stages: [%s]\nsettings: {security.trusted-network: true, %s}\n", stages,
	        settings);
	fclose(file);
	struct weir_error error;
	struct job *job = job_load(&(struct job_source){.text = text, .operators = all}, &error);
	cr_assert(
		job != NULL && job_inspect(job, EVERY_NODE, &error) == 0, "%s in\n%s", error.text,
		text);
	free(text);
	return job;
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
	sim->job = sim_load_job(nodes, workers, stages, settings, operators);
	sim->plan = plan_new(sim->job, &error);
	cr_assert(sim->plan != NULL, "%s", error.text);
	sim->nodes = calloc(nodes, sizeof(*sim->nodes));
	sim->queue = calloc(nodes * (workers + 2), sizeof(*sim->queue));
	sim->storage = sim->job->settings.checkpoint.dir != NULL ? sim_storage_new(sim) : NULL;
	for (uint32_t i = 0; i < nodes; i++)
		add_node(sim, i);
	return sim;
}

void sim_start(struct sim *sim, uint32_t index) {
	const struct job *job = sim->job;
	struct sim_node *node = &sim->nodes[index];
	struct weir_error error;
	uint32_t ips[NODES_MAX];
	for (uint32_t i = 0; i < job->node_count; i++)
		ips[i] = job->nodes[i].ip;
	struct ethernet_config config = {
		{2, 0, 0, 0, index >> 8, index},
		ips[index],
		job->nodes[index].prefix,
		.udp = job->nodes[index].udp,
		.queue_count = workers_of(node),
		.node_count = job->node_count,
		.node_ips = ips};
	node->ethernet = ethernet_new(&config, &error);
	for (uint32_t i = 0; i < workers_of(node); i++) {
		nic_reset(&node->workers[i].nic);
		node->seats[i].port = ethernet_attach(
			node->ethernet, i, &node->workers[i].nic.queue, node->workers[i].pool);
	}
	node->member = member_new(node->plan, index, &node->platform, &node->options, &error);
	sim_schedule(&node->control, 0);
}

void sim_start_all(struct sim *sim) {
	for (uint32_t i = 0; i < sim->job->node_count; i++)
		sim_start(sim, i);
}

void sim_kill(struct sim *sim, uint32_t index) {
	struct sim_node *node = &sim->nodes[index];
	struct member *member = node->member;
	if (member == NULL)
		return;
	node->member = NULL;
	node->paused_until = 0;
	member->phase = MEMBER_OVER;
	for (struct chore *chore; (chore = pick_chore(node)) != NULL; chore->done(chore))
		if (sim_chance(sim, 0.5))
			chore->work(chore);
	member_step(member, sim->now);
	member_free(member);
	ethernet_free(node->ethernet);
}

void sim_free(struct sim *sim) {
	for (uint32_t i = 0; i < sim->job->node_count; i++) {
		struct sim_node *node = &sim->nodes[i];
		sim_kill(sim, i);
		for (uint32_t w = 0; w < workers_of(node); w++)
			nic_reset(&node->workers[w].nic);
		for (uint32_t w = 0; w < workers_of(node); w++) {
			cr_assert(
				rte_mempool_full(node->workers[w].pool),
				"seed %lu: node %u leaked %u mbufs", sim->config.seed, i,
				rte_mempool_in_use_count(node->workers[w].pool));
			rte_mempool_free(node->workers[w].pool);
		}
		buffer_free(&node->chores);
		free(node->workers);
	}
	if (sim->storage != NULL)
		sim->storage->ops->free(sim->storage);
	plan_free(sim->plan);
	job_free(sim->job);
	free(sim->queue);
	free(sim->nodes);
	free(sim);
}

static bool all_over(const struct sim *sim) {
	bool any = false;
	for (uint32_t i = 0; i < sim->job->node_count; i++) {
		if (sim->nodes[i].member != NULL && sim->nodes[i].member->phase != MEMBER_OVER)
			return false;
		any |= sim->nodes[i].member != NULL;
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
	return all_over(sim);
}

void sim_finish(struct sim *sim, uint64_t patience) {
	bool over = sim_run(sim, patience);
	for (uint32_t i = 0; i < sim->job->node_count; i++) {
		const struct member *member = sim->nodes[i].member;
		cr_assert(
			member->phase != MEMBER_OVER || member->farewell.reason == CLOSE_FINISHED,
			"seed %lu: node %u: %s", sim->config.seed, i, member->outcome.text);
	}
	cr_assert(
		over, "seed %lu: no progress; the first node is in phase %d of generation %u",
		sim->config.seed, sim->nodes[0].member->phase, sim->nodes[0].member->generation);
}
