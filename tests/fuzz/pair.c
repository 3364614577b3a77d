#include "tests/fuzz/pair.h"

#include "control/job/operators.h"
#include "dataplane/base/units.h"

#define JOB(settings) \
	"{nodes: [{name: a, address: 127.0.0.1}, {name: b, address: 127.0.0.2}], stages: [" \
	"{name: make, op: generate, nodes: [a], records: 40, record-size: 2000, parallelism: 2}," \
	"{name: pass, op: throttle, nodes: [b], from: make, exchange: hash}," \
	"{name: drop, op: discard, nodes: [a], from: pass, exchange: hash}]," \
	"settings: {records.max-size: 64kb, buffers.floating: 8, " settings "}}"

static struct plan *plans[2]; // without and with a key
static struct doorbell doorbells[3];

static void set_up(void) {
	static const char *const jobs[] = {JOB(""), JOB("security.key-file: key")};
	struct weir_error error;
	for (int keyed = 0; keyed < 2; keyed++)
		plans[keyed] = plan_new(
			job_load(
				&(struct job_source){
					.text = jobs[keyed], .operators = builtin_operators},
				&error),
			&error);
}

struct pair pair_new(bool keyed) {
	static const uint8_t key[CLUSTER_KEY_SIZE] = {1};
	struct pair pair;
	struct weir_error error;
	rig_begin();
	if (plans[0] == NULL)
		set_up();
	for (uint32_t node = 0; node < 2; node++) {
		const struct worker_resources resources = {
			rig.pool, &rig.ports[node].queue, &doorbells[node]};
		const struct platform platform = {
			&rig.env, &doorbells[2], &resources, keyed ? key : NULL, .audits = true};
		struct execution *execution = pair.executions[node] =
			execution_new(plans[keyed], node, 0, false, &platform, &error);
		pair.links[node] = execution->transports[0]->links[0];
		for (uint32_t i = 0; i < execution->task_count; i++)
			task_open(execution->tasks[i]);
		execution->workers[0]->orders.start = true;
		execution_ring(execution);
	}
	return pair;
}

void pair_free(struct pair *pair) {
	for (uint32_t node = 0; node < 2; node++)
		execution_free(pair->executions[node]);
	rig_end();
}

void pair_step(struct pair *pair, uint64_t time, bool joined) {
	rig.now += time;
	rig.joined = joined;
	worker_step(pair->executions[1]->workers[0]);
	worker_step(pair->executions[0]->workers[0]);
}

bool fuzz_next(struct weir_bytes *input, struct fuzz_step *step, struct weir_bytes *body) {
	if (!bytes_read(input, step, sizeof(*step)))
		return false;
	body->size = min_u64(step->size, input->size);
	body->data = bytes_take(input, body->size);
	return true;
}
