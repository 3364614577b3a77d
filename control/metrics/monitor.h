// A node's part in watching the job. Every node sends readings to the first, which makes a picture
// of them at each interval and diagnoses it. Like the controller, it blocks on nothing and does no
// I/O.
#pragma once

#include "control/cluster/controller.h"
#include "control/diagnosis/verdict.h"
#include "control/metrics/counters.h"
#include "control/metrics/meter.h"
#include "control/metrics/picture.h"

struct monitor {
	struct observer observer;
	json_t *about; // owned; if not NULL, goes to the first node in each sample
	struct roster *roster;
	struct meter meter;
	uint64_t read_at;
	uint64_t channels_until;

	// On the first node.
	struct picture *gathering;         // holds the readings as they come
	struct picture *picture;           // the latest
	struct node_counters *counters;    // by node
	json_t *samples;                   // each node's latest
	struct checkpoint_blocker blocker; // of the checkpoint `blocked`
	uint32_t blocked;
	json_t *points;
	uint64_t point_at;
	uint64_t channels_ordered_at;
	uint64_t counted; // the latest checkpoint that has ended and been counted
	struct verdict verdict;
};

// NULL when out of memory.
struct observer *monitor_new(const struct plan *plan, uint32_t node);

static inline struct monitor *monitor_of(const struct controller *controller) {
	return OWNER(controller->observer, struct monitor, observer);
}

// On the first node: has all nodes include their channels in their readings for a while.
void monitor_want_channels(struct controller *controller);
// The latest entries of the history, with what the pending checkpoint waits for.
struct history monitor_checkpoints(const struct controller *controller);

// queries.c. On the first node: the answer to a request that only looks at the job, or NULL if it
// is not one. They are {"ask": "checkpoints"}, {"ask": "diagnosis"}, and {"ask": "top", "list",
// "stage"?, "sort"?, "offset", "limit"}, which gives view_job with a view_list as its "list".
json_t *monitor_answer(struct controller *controller, const json_t *request);
