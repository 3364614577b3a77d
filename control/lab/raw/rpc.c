#include "control/lab/raw/rpc.h"

#include "control/lab/testbed.h"
#include "dataplane/base/buffer.h"
#include "drivers/os/clock.h"

#include <stdlib.h>
#include <string.h>

#define TESTBED_SIZE_MAX (256 * KIB)
#define REPEAT_INTERVAL (100 * MILLISECOND)
// The control thread may share a CPU with a worker, so it polls less often while frames flow.
#define POLL_INTERVAL MILLISECOND
#define BUSY_POLL_INTERVAL (20 * MILLISECOND)
// How long the second node keeps replying after RPC_END, and after a signal. The first node may
// have got the same signal, and then still asks for the last counts.
#define LINGER (20 * MILLISECOND)
#define STOP_LINGER SECOND

static bool take_message(struct test_node *node, struct raw_message *message) {
	for (uint32_t i = 0; i < node->worker_count; i++)
		if (raw_slot_take(&node->workers[i].tester.inbox, message))
			return true;
	return false;
}

bool rpc_call(struct test_node *node, struct raw_message *message, uint64_t timeout) {
	const uint64_t id = message->header.number = arc4random();
	message->header.kind = RAW_REQUEST;
	const struct raw_message request = *message;
	for (uint64_t now = clock_now(), deadline = now + timeout, repeat_at = 0; now < deadline;
	     now = clock_now()) {
		if (now >= repeat_at) {
			raw_slot_put(&node->workers[0].tester.outbox, &request);
			repeat_at = now + REPEAT_INTERVAL;
		}
		test_node_wait(node, POLL_INTERVAL);
		while (take_message(node, message))
			if (message->header.number == id)
				return true;
		if (node->stop->presses > 0)
			deadline = min_u64(deadline, now + STOP_LINGER / 2);
	}
	return false;
}

json_t *rpc_testbed(struct test_node *node, uint64_t timeout) {
	struct buffer text = {0};
	json_t *testbed = NULL;
	for (size_t size = RAW_TEXT_PIECE;
	     size == RAW_TEXT_PIECE && text.size < TESTBED_SIZE_MAX && !text.failed;) {
		struct raw_message message = {.method = RPC_TESTBED, .offset = text.size};
		if (!rpc_call(node, &message, timeout))
			break;
		size = strnlen(message.text, RAW_TEXT_PIECE);
		buffer_append(&text, message.text, size);
		if (message.header.kind == RAW_REQUEST)
			testbed = json_null();
		else if (size < RAW_TEXT_PIECE)
			testbed = json_loadb((char *)text.data, text.size, 0, NULL);
	}
	buffer_free(&text);
	return testbed;
}

int rpc_fail_silent(struct test_node *node, const char *advice, struct weir_error *error) {
	if (node->stop->presses > 0)
		return weir_fail(error, "stopped");
	const char *problem = host_link_problem(node->host, node->peer);
	return weir_fail(
		error, "node %s is silent%s%s%s", node->job->nodes[node->peer].name,
		problem != NULL ? ": " : "", problem != NULL ? problem : "", advice);
}

// `testbed` keeps the text from the first request for it, so that its pieces fit together.
static void reply(struct test_node *node, struct raw_message *message, char **testbed) {
	const uint32_t trial = message->header.trial;
	if (message->method == RPC_TESTBED && *testbed == NULL) {
		testbed_describe_device(node->testbed, node->host);
		*testbed = json_dumps(node->testbed, JSON_COMPACT);
	}
	if (message->method == RPC_TESTBED && *testbed != NULL) {
		const char *piece = *testbed + strnlen(*testbed, message->offset);
		memcpy(message->text, piece, min_u64(strlen(piece) + 1, RAW_TEXT_PIECE));
	}
	if (message->method == RPC_BEGIN && trial != node->workers[0].tester.order.trial)
		test_node_begin(
			node,
			(struct raw_order){trial, message->reflects, .flows = message->flows});
	if (message->method == RPC_COUNTS)
		test_node_counts(node, message->counts);
	message->header.kind = RAW_REPLY;
	raw_slot_put(&node->workers[0].tester.outbox, message);
}

int rpc_serve(struct test_node *node, struct weir_error *error) {
	const struct settings *settings = &node->job->settings;
	uint64_t deadline = clock_now() + settings->network.connect_timeout, stop_at = NEVER;
	char *testbed = NULL;
	bool ended = false;
	for (uint64_t now = 0, received = 0; (now = clock_now()) < min_u64(deadline, stop_at);) {
		for (struct raw_message message; take_message(node, &message);) {
			if (message.header.kind != RAW_REQUEST)
				continue;
			reply(node, &message, &testbed);
			ended = message.method == RPC_END;
			const uint64_t timeout =
				message.quiet_time + settings->network.failure_timeout;
			deadline = now + (ended ? LINGER : timeout);
		}
		if (node->stop->presses > 0 && stop_at == NEVER)
			stop_at = now + (testbed != NULL ? STOP_LINGER : 0);
		const uint64_t before = received;
		received = counter_get(&node->workers[0].tester.counters.counts[RAW_RECEIVED]);
		test_node_wait(node, received != before ? BUSY_POLL_INTERVAL : POLL_INTERVAL);
	}
	free(testbed);
	return ended ? 0 : rpc_fail_silent(node, "", error);
}
