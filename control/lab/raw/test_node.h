// One end of a raw test: a host with a tester on each worker, as its control thread sees it.
#pragma once

#include "control/lab/raw/tester.h"
#include "control/plan/plan.h"
#include "control/run/stop_switch.h"

struct test_worker {
	struct tester tester;
	atomic_bool stop;
};

struct test_node {
	const struct job *job;
	const struct stop_switch *stop;
	struct plan *plan;
	struct host *host;
	uint32_t peer;
	uint32_t worker_count; // that have been started
	struct test_worker workers[NODE_WORKERS_MAX];
	uint64_t device_start[RAW_COUNTS]; // the device's totals when the trial began
	json_t *testbed;
};

// Call test_node_close even after a failure. The first node sends to `far_mac` until the far end
// answers ARP.
int test_node_open(
	struct test_node *node, const struct job *job, uint32_t index, const uint8_t *far_mac,
	const struct stop_switch *stop, struct weir_error *error);
void test_node_close(struct test_node *node);

// Sleeps for this long, maintaining the device meanwhile.
void test_node_wait(struct test_node *node, uint64_t duration);
// Begins a trial, and returns once every worker has. The order's rate is shared between them.
void test_node_begin(struct test_node *node, struct raw_order order);
// The counts since the trial began.
void test_node_counts(const struct test_node *node, uint64_t counts[RAW_COUNTS]);
