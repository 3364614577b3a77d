#include "tests/fuzz/pair.h"

#include "control/job/operators.h"
#include "dataplane/base/units.h"

#include <rte_eal.h>
#include <stdlib.h>

#define POOL_SIZE 4095
#define JOB(settings) \
	"{nodes: [{name: a, address: 127.0.0.1}, {name: b, address: 127.0.0.2}], stages: [" \
	"{name: make, op: generate, nodes: [a], records: 40, record-size: 2000, parallelism: 2}," \
	"{name: pass, op: throttle, nodes: [b], from: make, exchange: hash}," \
	"{name: drop, op: discard, nodes: [a], from: pass, exchange: hash}]," \
	"settings: {records.max-size: 64kb, buffers.floating: 8, " settings "}}"

struct memory_port {
	struct port_queue queue;
	struct rte_mbuf *arrived[PORT_BURST];
	uint16_t count;
};

static struct {
	struct env env;
	uint64_t now;
	uint64_t draws;
	bool joined;
	struct rte_mempool *pool;
	struct plan *plans[2]; // without and with a key
	struct memory_port ports[2];
	struct doorbell doorbells[3];
} rig;

static uint64_t read_clock(struct env *env) {
	(void)env;
	return rig.now += MICROSECOND;
}

static void draw(struct env *env, void *bytes, size_t size) {
	(void)env;
	memset(bytes, (int)++rig.draws, size);
}

static void arrive(struct memory_port *port, struct rte_mbuf *mbuf) {
	if (port->count < PORT_BURST)
		port->arrived[port->count++] = mbuf;
	else
		rte_pktmbuf_free(mbuf);
}

static uint16_t receive(struct port_queue *queue, struct rte_mbuf **frames, uint64_t now) {
	(void)now;
	struct memory_port *port = (struct memory_port *)queue;
	uint16_t count = port->count;
	memcpy(frames, port->arrived, count * sizeof(*frames));
	port->count = 0;
	return count;
}

static uint16_t room(struct port_queue *queue) {
	(void)queue;
	return PORT_BURST;
}

static void send_frames(
	struct port_queue *queue, const struct port_route *route, struct rte_mbuf **frames,
	uint16_t count, uint64_t now) {
	(void)queue, (void)now;
	for (uint16_t i = 0; i < count && rig.joined; i++)
		arrive(&rig.ports[route->node],
		       rte_pktmbuf_copy(frames[i], rig.pool, 0, UINT32_MAX));
	rte_pktmbuf_free_bulk(frames, count);
}

static uint64_t flush(struct port_queue *queue, uint64_t now) {
	(void)queue, (void)now;
	return NEVER;
}

struct rte_mempool *fuzz_pool_new(uint32_t count, uint16_t size) {
	char *arguments[] = {"fuzz",     "--no-huge",      "--no-shconf",
	                     "--no-pci", "--no-telemetry", "--log-level=*:error"};
	if (rte_eal_init(COUNT_OF(arguments), arguments) < 0)
		abort();
	return rte_pktmbuf_pool_create("fuzz", count, 0, PORT_MBUF_PRIVATE, size, SOCKET_ID_ANY);
}

static void set_up(void) {
	static const char *const jobs[] = {JOB(""), JOB("security.key-file: key")};
	struct weir_error error;
	rig.pool = fuzz_pool_new(POOL_SIZE, RTE_MBUF_DEFAULT_BUF_SIZE);
	rig.env = (struct env){.now = read_clock, .random = draw};
	for (int keyed = 0; keyed < 2; keyed++)
		rig.plans[keyed] = plan_new(
			job_load(
				&(struct job_source){
					.text = jobs[keyed], .operators = builtin_operators},
				&error),
			&error);
}

struct pair pair_new(bool keyed) {
	static const struct port_ops ops = {receive, room, send_frames, flush};
	static const uint8_t key[CLUSTER_KEY_SIZE] = {1};
	struct pair pair;
	struct weir_error error;
	if (rig.pool == NULL)
		set_up();
	rig.now = SECOND;
	rig.draws = 0;
	for (uint32_t node = 0; node < 2; node++) {
		rig.ports[node] = (struct memory_port){{&ops, -1, PORT_BURST}};
		const struct worker_resources resources = {
			rig.pool, &rig.ports[node].queue, &rig.doorbells[node]};
		const struct platform platform = {
			&rig.env, &rig.doorbells[2], &resources, keyed ? key : NULL,
			.audits = true};
		struct execution *execution = pair.executions[node] =
			execution_new(rig.plans[keyed], node, 0, false, &platform, &error);
		pair.links[node] = execution->transports[0]->links[0];
		for (uint32_t i = 0; i < execution->task_count; i++)
			task_open(execution->tasks[i]);
		execution->workers[0]->orders.start = true;
		execution_ring(execution);
	}
	return pair;
}

void pair_free(struct pair *pair) {
	for (uint32_t node = 0; node < 2; node++) {
		execution_free(pair->executions[node]);
		rte_pktmbuf_free_bulk(rig.ports[node].arrived, rig.ports[node].count);
	}
	if (!rte_mempool_full(rig.pool))
		abort();
}

void pair_step(struct pair *pair, uint64_t time, bool joined) {
	rig.now += time;
	rig.joined = joined;
	worker_step(pair->executions[1]->workers[0]);
	worker_step(pair->executions[0]->workers[0]);
}

struct rte_mbuf *pair_datagram(struct pair *pair, uint8_t type, struct weir_bytes body) {
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(rig.pool);
	struct wire_header *header = datagram_header(mbuf);
	*header = (struct wire_header){
		WIRE_MAGIC, WIRE_VERSION, type, .size = body.size,
		.packet = pair->links[0]->next_packet++};
	memset(header + 1, 0, UINT8_MAX + WIRE_TAG_SIZE);
	memcpy(header + 1, body.data, body.size);
	return mbuf;
}

void pair_deliver(struct rte_mbuf *datagram, uint32_t size) {
	datagram_finish(datagram, size);
	arrive(&rig.ports[1], datagram);
}

bool fuzz_next(struct weir_bytes *input, struct fuzz_step *step, struct weir_bytes *body) {
	if (!bytes_read(input, step, sizeof(*step)))
		return false;
	body->size = min_u64(step->size, input->size);
	body->data = bytes_take(input, body->size);
	return true;
}
