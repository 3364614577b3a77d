// Streams that stall, and a node's limits on memory and on streams.
#include "tests/streams/support.h"

#include <stdio.h>
#include <stdlib.h>

TestSuite(stream_limits, .timeout = SUITE_SECONDS);

enum { BULK_MESSAGES = 1000, BULK_SIZE = 50000 };

static void *send_bulk(void *out) {
	for (size_t i = 0; i < BULK_MESSAGES; i++)
		OK(send_pattern(out, BULK_SIZE, i, PATIENCE));
	return NULL;
}

static void expect_bulk(struct weir_stream *in) {
	for (size_t i = 0; i < BULK_MESSAGES; i++)
		expect_pattern(in, BULK_SIZE, i);
}

Test(stream_limits, stalled_streams_do_not_stop_their_neighbour) {
	struct two_nodes nodes = two_nodes_with(SETTINGS("buffers.memory=16mb"));
	struct weir_stream *stalled[8];
	pthread_t senders[COUNT_OF(stalled)];
	for (size_t i = 0; i < COUNT_OF(stalled); i++) {
		struct weir_stream *out = open_to(nodes.sender, weir_node_address(nodes.receiver));
		senders[i] = run_thread(send_bulk, out);
		stalled[i] = accept_on(nodes.receiver);
		EVENTUALLY(counters_of(stalled[i]).frames_queued > 0);
	}
	const pthread_t neighbour = run_thread(send_bulk, nodes.out);
	expect_bulk(nodes.in);
	pthread_join(neighbour, NULL);
	for (size_t i = 0; i < COUNT_OF(stalled); i++) {
		cr_assert_neq(pthread_tryjoin_np(senders[i], NULL), 0);
		expect_bulk(stalled[i]);
		pthread_join(senders[i], NULL);
	}
	two_nodes_close(&nodes);
}

Test(stream_limits, a_stream_beyond_max_streams_is_refused_until_one_closes) {
	struct two_nodes nodes = two_nodes_with(SETTINGS("max-streams=100"));
	const char *peer = weir_node_address(nodes.receiver);
	for (int i = 1; i < 100; i++) {
		open_to(nodes.sender, peer);
		accept_on(nodes.receiver);
	}
	FAILS(WEIR_IO_REFUSED, "max-streams",
	      send_pattern(open_to(nodes.sender, peer), MIB, 0, PATIENCE));
	OK(send_pattern(nodes.out, 10, 0, PATIENCE));
	expect_pattern(nodes.in, 10, 0);
	weir_stream_close(nodes.in);
	weir_stream_close(nodes.out);
	EVENTUALLY(send_pattern(open_to(nodes.sender, peer), 1000, 1, PATIENCE) == WEIR_IO_OK);
	expect_pattern(accept_on(nodes.receiver), 1000, 1);
	two_nodes_close(&nodes);
}

// The streams want to send several times the budget.
enum { MANY = 100000, MESSAGES_EACH = 2, MESSAGE_SIZE = 1000 };
#define BUDGET (32 * MIB)
// What each end of a stream may take outside the budget.
#define STREAM_COST KIB

static uint64_t peak_resident(void) {
	FILE *status = fopen("/proc/self/status", "r");
	char line[256] = "";
	MUST(status != NULL);
	while (strncmp(line, "VmHWM:", 6) != 0)
		MUST(fgets(line, sizeof(line), status) != NULL);
	fclose(status);
	return strtoull(line + 6, NULL, 10) * KIB;
}

static struct weir_node_counters within_budget(struct weir_node *node) {
	struct weir_node_counters counters;
	weir_node_counters(node, &counters, sizeof(counters));
	MUST(counters.memory_limit == BUDGET && counters.memory_used <= BUDGET);
	return counters;
}

// These two take a stream as far as it goes without waiting, and return whether it is done.

static bool advance_sender(struct weir_stream *out) {
	const size_t seed = *(const uint8_t *)weir_stream_info(out)->name;
	for (size_t i = counters_of(out).messages; i < MESSAGES_EACH; i++) {
		const int result = send_pattern(out, MESSAGE_SIZE, seed + i, 0);
		if (result == WEIR_IO_AGAIN)
			return false;
		OK(result);
	}
	OK(weir_stream_finish(out));
	weir_stream_close(out);
	return true;
}

static bool advance_receiver(struct weir_stream *in) {
	const size_t seed = *(const uint8_t *)weir_stream_info(in)->name;
	struct weir_message message;
	size_t count = counters_of(in).messages;
	int result = 0;
	while ((result = weir_stream_receive(in, &message, 0)) == WEIR_IO_OK)
		MUST(pattern_matches(message, MESSAGE_SIZE, seed + count++));
	if (result == WEIR_IO_AGAIN)
		return false;
	MUST(result == WEIR_IO_END && count == MESSAGES_EACH);
	weir_stream_close(in);
	return true;
}

static void serve(struct weir_node *node, int left, bool (*advance)(struct weir_stream *)) {
	for (struct weir_stream *stream; left > 0; left -= advance(stream)) {
		OK(weir_node_next(node, &stream, PATIENCE));
		within_budget(node);
	}
}

static void *receive_many(void *node) {
	serve(node, MANY, advance_receiver);
	return NULL;
}

Test(stream_limits, a_hundred_thousand_streams_stay_within_the_budget) {
	const uint64_t before = peak_resident();
	struct weir_node *sender = node_with(SETTINGS("buffers.memory=32mb"));
	struct weir_node *receiver = node_with(SETTINGS("buffers.memory=32mb"));
	int left = MANY;
	for (uint32_t i = 0; i < MANY; i++) {
		struct weir_stream *out = NULL;
		OK(weir_stream_open(sender, weir_node_address(receiver), &i, sizeof(i), &out));
		left -= advance_sender(out);
	}
	EVENTUALLY(within_budget(receiver).streams_receiving == MANY);
	const pthread_t reader = run_thread(receive_many, receiver);
	serve(sender, left, advance_sender);
	pthread_join(reader, NULL);
	EVENTUALLY(within_budget(sender).streams_sending == 0);
	EVENTUALLY(within_budget(receiver).streams_receiving == 0);
	// A sanitizer's allocator holds on to what is freed.
	if (getenv("SANITIZER") == NULL)
		cr_assert_lt(peak_resident() - before, 2 * (BUDGET + MANY * STREAM_COST));
	OK(weir_node_close(sender));
	OK(weir_node_close(receiver));
}
