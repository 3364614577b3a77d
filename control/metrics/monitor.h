// A node's part in watching the job. Every node sends readings to the first, which makes a picture
// of them at each interval and diagnoses it. Like the controller, it blocks on nothing and does no
// I/O.
#pragma once

#include "control/diagnosis/verdict.h"
#include "control/metrics/counters.h"
#include "control/metrics/meter.h"
#include "control/metrics/picture.h"

struct controller;

struct monitor {
	struct roster *roster;
	struct meter meter;
	uint64_t read_at;
	uint64_t channels_until;

	// On the first node.
	struct picture *gathering;      // holds the readings as they come
	struct picture *picture;        // the latest
	struct node_counters *counters; // by node
	json_t *points;
	uint64_t point_at;
	uint64_t channels_ordered_at;
	uint64_t counted; // the latest checkpoint that has ended and been counted
	struct verdict verdict;
};

// NULL when out of memory.
struct monitor *monitor_new(const struct plan *plan, uint32_t node);
// Its pictures must have been released.
void monitor_free(struct monitor *monitor);
// Before the node's tasks start: takes the reading from which their counters are measured.
void monitor_start_attempt(struct controller *controller);
// While the node runs. Returns when to call again.
uint64_t monitor_poll(struct controller *controller);
// The counters of the next attempt start from zero.
void monitor_end_attempt(struct controller *controller);

// On the first node: has all nodes include their channels in their readings for a while.
void monitor_want_channels(struct controller *controller);
// The other end of that.
void monitor_give_channels(struct controller *controller);
void monitor_take_reading(struct controller *controller, uint32_t from, const json_t *message);

// queries.c. On the first node: the answer to a request that only looks at the job, or NULL if it
// is not one. They are {"ask": "checkpoints"}, {"ask": "diagnosis"}, and {"ask": "top", "list",
// "stage"?, "sort"?, "offset", "limit"}, which gives view_job with a view_list as its "list".
json_t *monitor_answer(struct controller *controller, const json_t *request);
