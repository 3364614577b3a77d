// For tests in which the test's own process has nodes, on the loopback interface.
#pragma once

#include "dataplane/base/units.h"
#include "tests/streams/pattern.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <unistd.h>

// For a call that should not have to wait for long.
#define PATIENCE ((int64_t)(30 * SECOND))
#define SUITE_SECONDS 120

// Criterion reports each assertion to its runner, which is too slow for these.
#define MUST(condition) ((condition) ? (void)0 : must_failed(#condition, __FILE__, __LINE__, 0))
#define GIVES(wanted, call) check_result(wanted, call, #call, __FILE__, __LINE__)
#define OK(call) GIVES(WEIR_IO_OK, call)
// The call fails in this way, and weir_io_error has this text in it.
#define FAILS(wanted, text, call) (GIVES(wanted, call), MUST(strstr(weir_io_error(), text) != NULL))

_Noreturn void must_failed(const char *what, const char *file, int line, int result);

static inline void check_result(int wanted, int got, const char *call, const char *file, int line) {
	if (got != wanted)
		must_failed(call, file, line, got);
}

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct weir_node *node_with(const char *const *settings);
struct weir_stream *open_to(struct weir_node *node, const char *peer);
struct weir_stream *accept_on(struct weir_node *node);

// Two nodes, and a stream from the first to the second.
struct two_nodes {
	struct weir_node *sender;
	struct weir_node *receiver;
	struct weir_stream *out;
	struct weir_stream *in;
};

struct two_nodes two_nodes_with(const char *const *settings);
void two_nodes_close(struct two_nodes *nodes);

int send_pattern(struct weir_stream *out, size_t size, size_t seed, int64_t timeout);
void expect_pattern(struct weir_stream *in, size_t size, size_t seed);
void expect_end(struct weir_stream *in);
struct weir_stream_counters counters_of(struct weir_stream *stream);
pthread_t run_thread(void *(*function)(void *), void *argument);

// Repeats the condition until it holds.
#define EVENTUALLY(condition) \
	for (int64_t waited_ = 0; !(condition); waited_ += MILLISECOND, usleep(1000)) \
	MUST(waited_ < PATIENCE)
