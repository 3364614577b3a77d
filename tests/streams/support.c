#include "tests/streams/support.h"

#include <stdio.h>
#include <stdlib.h>

// Criterion's own assertions work only on the test's first thread.
void must_failed(const char *what, const char *file, int line, int result) {
	fprintf(stderr, "%s:%d: %s gave %d; the latest error: %s\n", file, line, what, result,
	        weir_io_error());
	abort();
}

// `./run test` runs these suites once more with STREAMS_OVER_NETWORK set.
struct weir_node *node_with(const char *const *settings) {
	const char *all[16] = {
		getenv("STREAMS_OVER_NETWORK") != NULL ? "network.shared-memory=false"
						       : "network.shared-memory=true"};
	for (size_t i = 0; settings != NULL && settings[i] != NULL; i++)
		all[i + 1] = settings[i];
	struct weir_node *node = NULL;
	OK(weir_node_open("127.0.0.1:0", all, &node));
	return node;
}

struct weir_stream *open_to(struct weir_node *node, const char *peer) {
	struct weir_stream *stream = NULL;
	OK(weir_stream_open(node, peer, "test", 4, &stream));
	return stream;
}

struct weir_stream *accept_on(struct weir_node *node) {
	struct weir_stream *stream = NULL;
	OK(weir_node_accept(node, &stream, PATIENCE));
	return stream;
}

struct two_nodes two_nodes_with(const char *const *settings) {
	struct two_nodes nodes = {node_with(settings), node_with(settings)};
	nodes.out = open_to(nodes.sender, weir_node_address(nodes.receiver));
	nodes.in = accept_on(nodes.receiver);
	return nodes;
}

void two_nodes_close(struct two_nodes *nodes) {
	OK(weir_node_close(nodes->sender));
	OK(weir_node_close(nodes->receiver));
}

int send_pattern(struct weir_stream *out, size_t size, size_t seed, int64_t timeout) {
	void *data = malloc(size + 1);
	MUST(data != NULL);
	const int result = weir_stream_send(out, pattern_fill(data, size, seed), size, timeout);
	free(data);
	return result;
}

void expect_pattern(struct weir_stream *in, size_t size, size_t seed) {
	struct weir_message message;
	OK(weir_stream_receive(in, &message, PATIENCE));
	MUST(pattern_matches(message, size, seed));
}

void expect_end(struct weir_stream *in) {
	GIVES(WEIR_IO_END, weir_stream_receive(in, &(struct weir_message){0}, PATIENCE));
}

struct weir_stream_counters counters_of(struct weir_stream *stream) {
	struct weir_stream_counters counters;
	weir_stream_counters(stream, &counters, sizeof(counters));
	return counters;
}

pthread_t run_thread(void *(*function)(void *), void *argument) {
	pthread_t thread;
	MUST(pthread_create(&thread, NULL, function, argument) == 0);
	return thread;
}
