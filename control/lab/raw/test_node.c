#include "control/lab/raw/test_node.h"

#include "control/base/json.h"
#include "control/lab/testbed.h"
#include "dataplane/base/error.h"
#include "drivers/host/nic.h"
#include "drivers/os/clock.h"
#include "drivers/setup/device_facts.h"

#include <rte_cycles.h>
#include <stdlib.h>

// A step can be as short as a few hundred cycles, so it reads the TSC, scaled to the system's
// clock.
static int run_tester(void *argument) {
	struct station_worker *worker = argument;
	const double nanoseconds = (double)SECOND / (double)rte_get_tsc_hz();
	const uint64_t start = clock_now(), start_cycles = rte_rdtsc();
	while (!atomic_load_explicit(&worker->stop, memory_order_relaxed))
		tester_step(
			&worker->tester,
			start + (int64_t)((double)(int64_t)(rte_rdtsc() - start_cycles) * nanoseconds));
	return 0;
}

static int start_workers(struct station *station, struct weir_error *error) {
	const struct node *nodes = station->job->nodes, *peer = &nodes[station->peer];
	const uint32_t count = host_node(station->host)->worker_count;
	station->workers =
		aligned_alloc(_Alignof(struct station_worker), count * sizeof(*station->workers));
	if (station->workers == NULL)
		return error_no_memory(error);
	for (uint32_t i = 0; i < count; i++) {
		struct station_worker *worker = &station->workers[i];
		*worker = (struct station_worker){
			{host_queue(station->host, i),
		         host_pool(station->host, i),
		         {peer->ip, peer->udp + i % peer->worker_count, .node = station->peer},
		         i,
		         nodes[0].worker_count}};
		if (tester_init(&worker->tester, error) < 0)
			return -1;
		host_launch(station->host, station->worker_count++, run_tester, worker);
	}
	return 0;
}

int station_open(
	struct station *station, const struct job *job, uint32_t node, const uint8_t *far_mac,
	const struct stop_switch *stop, struct weir_error *error) {
	*station = (struct station){
		job, stop, plan_new(job, error), .peer = node == 0 && job->node_count > 1};
	if (station->plan == NULL)
		return -1;
	uint32_t frames[NODE_WORKERS_MAX];
	for (uint32_t i = 0; i < NODE_WORKERS_MAX; i++)
		frames[i] = RAW_FRAMES_HELD;
	struct host_request request = plan_host_request(station->plan, node);
	request.frames = frames;
	// A mirror may return frames with their addresses and ports as they were sent. On memif ARP
	// is off, so that a counter at the far end sees only the test's frames.
	if (node == 0)
		request.ethernet = (struct ethernet_options){
			.point_to_point = nic_is(&job->nodes[0], "net_memif"),
			.promiscuous = true,
			.default_mac = far_mac};
	if ((station->host = host_open(&request, error)) == NULL)
		return -1;
	station->rig = rig_describe(job, station->host);
	return start_workers(station, error);
}

void station_close(struct station *station) {
	for (uint32_t i = 0; i < station->worker_count; i++)
		station->workers[i].stop = true;
	if (station->host != NULL)
		host_join(station->host);
	for (uint32_t i = 0; i < station->worker_count; i++)
		tester_free(&station->workers[i].tester);
	free(station->workers);
	host_close(station->host);
	plan_free(station->plan);
	json_decref(station->rig);
}

void station_wait(struct station *station, uint64_t duration) {
	for (uint64_t now = clock_now(), end = now + duration; now < end; now = clock_now()) {
		const uint64_t due = min_u64(host_maintain(station->host, now), end);
		const struct timespec span = clock_span(due - min_u64(due, now));
		nanosleep(&span, NULL);
	}
}

void station_order(struct station *station, struct raw_order order) {
	order.rate /= station->worker_count;
	for (uint32_t i = 0; i < station->worker_count; i++)
		station->workers[i].tester.next_order = &order;
	for (uint32_t i = 0; i < station->worker_count; i++)
		while (station->workers[i].tester.next_order != NULL)
			station_wait(station, 100 * MICROSECOND);
}

bool station_is_sending(const struct station *station) {
	bool sending = false;
	for (uint32_t i = 0; i < station->worker_count; i++)
		sending |= station->workers[i].tester.sending;
	return sending;
}

json_t *station_counts(const struct station *station) {
#define FIELD(name) \
	{ #name, offsetof(struct raw_counters, name) }
	static const struct {
		const char *name;
		size_t offset;
	} fields[] = {FIELD(sent),         FIELD(sent_bytes), FIELD(busy_time),
	              FIELD(blocked_time), FIELD(received),   FIELD(received_bytes),
	              FIELD(reflected),    FIELD(reordered),  FIELD(duplicates)};
	json_t *counts = json_object();
	uint64_t first = NEVER, last = 0, send_time = 0;
	for (uint32_t i = 0; i < station->worker_count; i++) {
		const struct raw_counters *counters = &station->workers[i].tester.counters;
		for (size_t field = 0; field < COUNT_OF(fields); field++)
			add_integer(
				counts, fields[field].name,
				counter_get((
					const counter
						*)((const char *)counters + fields[field].offset)));
		if (counter_get(&counters->received) > 0)
			first = min_u64(first, counter_get(&counters->first_arrival));
		last = max_u64(last, counter_get(&counters->last_arrival));
		send_time = max_u64(send_time, counter_get(&counters->send_time));
	}
	set_integer(counts, "send_time", send_time);
	set_integer(counts, "arrival_time", last - min_u64(first, last));
	return counts;
}

json_t *station_with_device(const struct station *station, json_t *counts) {
	const struct device_counts totals = device_counts(station->host);
	json_t *device = json_pack(
		"{sI sI sI sI sI sI}", "device_sent", totals.sent, "sender", totals.send_errors,
		"rx_ring", totals.missed, "rx_errors", totals.receive_errors, "empty_pool",
		totals.no_mbuf, "pause_frames", totals.pause_frames);
	for (uint32_t i = 0; i < station->worker_count; i++) {
		const counter *drops = station->workers[i].tester.port->drops;
		add_integer(
			device, "sender",
			counter_get(&drops[DROP_NO_NEIGHBOUR]) +
				counter_get(&drops[DROP_SEND_FAILED]) +
				counter_get(&drops[DROP_TOO_BIG]));
		add_integer(
			device, "rx_errors",
			counter_get(&drops[DROP_BAD_IP]) + counter_get(&drops[DROP_CHAINED]));
		add_integer(device, "empty_pool", counter_get(&drops[DROP_NO_MBUF]));
	}
	json_object_set_new(counts, "device", device);
	return counts;
}

void station_post(struct station *station, const struct raw_letter *letter) {
	raw_slot_put(&station->workers[0].tester.outbox, letter, sizeof(*letter));
}

bool station_collect(struct station *station, struct raw_letter *letter) {
	for (uint32_t i = 0; i < station->worker_count; i++)
		if (raw_slot_take(&station->workers[i].tester.inbox, letter))
			return true;
	return false;
}
