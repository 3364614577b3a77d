#include "control/lab/raw/trial.h"

#include "control/lab/raw/rpc.h"
#include "drivers/os/clock.h"

#include <stdlib.h>
#include <string.h>

#define WATCH_INTERVAL (50 * MILLISECOND)
#define FIRST_READ_DELAY (5 * MILLISECOND)

const char *const far_end_names[] = {"auto", "weir", "mirror", "none", NULL};

// Does nothing unless the far end is weir.
static int call_far_end(
	struct test_node *node, const struct trial *trial, struct raw_message *message,
	struct weir_error *error) {
	message->quiet_time = trial->duration + trial->settle;
	if (trial->far_end != FAR_WEIR ||
	    (rpc_call(node, message, node->job->settings.network.failure_timeout) &&
	     message->header.kind == RAW_REPLY))
		return 0;
	return rpc_fail_silent(node, "", error);
}

static void send_traffic(struct test_node *node, const struct trial *trial, uint32_t id) {
	struct raw_order order = {
		id,
		.duration = trial->duration,
		.rate = trial->rate,
		.flows = trial->flows,
		.expects_frames = trial->both_ways,
		.size_count = trial->mix.count};
	for (uint32_t i = 0; i < trial->mix.count; i++)
		order.sizes[i] = trial->mix.sizes[i] - trial->mix.overhead;
	test_node_begin(node, order);
	const uint64_t end = clock_now() + trial->duration;
	for (uint32_t i = 0; i < node->worker_count; i++) {
		atomic_bool *sending = &node->workers[i].tester.sending;
		while (*sending && node->stop->presses == 0) {
			const uint64_t left = end - min_u64(end, clock_now());
			test_node_wait(node, clamp_u64(left, MILLISECOND, WATCH_INTERVAL));
		}
		*sending = false;
	}
}

int trial_run(
	struct test_node *node, const struct trial *trial, struct trial_counts *counts,
	struct weir_error *error) {
	const uint32_t id = arc4random();
	struct raw_message message = {{.trial = id}, RPC_BEGIN, trial->both_ways, trial->flows};
	if (call_far_end(node, trial, &message, error) < 0)
		return -1;
	send_traffic(node, trial, id);
	// Read the counts until every frame has arrived, or none has since the last reading.
	for (uint64_t wait = FIRST_READ_DELAY, before = NEVER;; wait = trial->settle) {
		test_node_wait(node, wait);
		message = (struct raw_message){.method = RPC_COUNTS};
		if (call_far_end(node, trial, &message, error) < 0)
			return -1;
		memcpy(counts->far, message.counts, sizeof(counts->far));
		test_node_counts(node, counts->near);
		const uint64_t sent = counts->near[RAW_SENT];
		const uint64_t there = counts->far[RAW_RECEIVED], back = counts->near[RAW_RECEIVED];
		const bool complete = (trial->far_end != FAR_WEIR || there >= sent) &&
			(!trial->both_ways || back >= sent);
		if (complete || there + back == before)
			return 0;
		before = there + back;
	}
}
