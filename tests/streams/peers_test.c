// Peers that come and go, each a stream-echo in a process of its own.
#include "tests/streams/support.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define FAILURE_TIMEOUT "network.failure-timeout=2s"

TestSuite(stream_peers, .timeout = SUITE_SECONDS);

// A peer, and the thread that keeps it busy.
struct partner {
	pid_t process;
	char address[WEIR_ADDRESS_SIZE];
	struct weir_stream *out, *in;
	pthread_t thread;
	atomic_size_t echoes;
	atomic_bool stops;
	int result;
	char error[512];
};

// At the address that it had before, if any.
static void start_process(struct partner *partner) {
	int output[2];
	MUST(pipe(output) == 0 && (partner->process = fork()) >= 0);
	if (partner->process == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(output[1], STDOUT_FILENO);
		execl(BUILD_DIR "/tests/stream-echo", "stream-echo",
		      partner->address[0] != '\0' ? partner->address : "127.0.0.1:0",
		      FAILURE_TIMEOUT, NULL);
		_exit(127);
	}
	close(output[1]);
	const ssize_t size = read(output[0], partner->address, sizeof(partner->address));
	MUST(size > 0);
	partner->address[size - 1] = '\0';
	close(output[0]);
}

static void kill_process(struct partner *partner) {
	int status = 0;
	kill(partner->process, SIGKILL);
	MUST(waitpid(partner->process, &status, 0) > 0 && WTERMSIG(status) == SIGKILL);
}

static void *talk(void *argument) {
	struct partner *partner = argument;
	for (struct weir_message message; !partner->stops; partner->echoes++) {
		const size_t size = partner->echoes * 7919 % 100000;
		if ((partner->result = send_pattern(partner->out, size, size, PATIENCE)) != 0 ||
		    (partner->result = weir_stream_receive(partner->in, &message, PATIENCE)) != 0)
			break;
		MUST(pattern_matches(message, size, size));
	}
	snprintf(partner->error, sizeof(partner->error), "%s", weir_io_error());
	return NULL;
}

static void expect_progress(struct partner *partner) {
	const size_t before = partner->echoes;
	EVENTUALLY(partner->echoes > before + 20);
}

static void join(struct weir_node *node, struct partner *partner) {
	partner->out = open_to(node, partner->address);
	partner->in = accept_on(node);
	partner->thread = run_thread(talk, partner);
	expect_progress(partner);
}

static void expect_lost(struct partner *partner, const char *cause) {
	pthread_join(partner->thread, NULL);
	cr_assert_eq(partner->result, WEIR_IO_PEER_LOST);
	cr_assert(
		strstr(partner->error, partner->address) != NULL &&
			strstr(partner->error, cause) != NULL,
		"%s", partner->error);
	GIVES(WEIR_IO_PEER_LOST, weir_stream_finish(partner->out));
	weir_stream_close(partner->out);
	weir_stream_close(partner->in);
}

static void finish(struct partner *partner) {
	expect_progress(partner);
	partner->stops = true;
	pthread_join(partner->thread, NULL);
	cr_assert_eq(partner->result, WEIR_IO_OK, "%s", partner->error);
	OK(weir_stream_finish(partner->out));
	expect_end(partner->in);
}

Test(stream_peers, a_fourth_joins_and_one_dies_and_comes_back) {
	struct weir_node *node = node_with(SETTINGS(FAILURE_TIMEOUT));
	struct partner partners[3] = {0}, *victim = &partners[1];
	for (size_t i = 0; i < COUNT_OF(partners); i++) {
		start_process(&partners[i]);
		join(node, &partners[i]);
	}
	kill_process(victim);
	expect_lost(victim, "dead");
	expect_progress(&partners[0]);
	expect_progress(&partners[2]);
	start_process(victim);
	join(node, victim);
	for (size_t i = 0; i < COUNT_OF(partners); i++)
		finish(&partners[i]);
	OK(weir_node_close(node));
	for (size_t i = 0; i < COUNT_OF(partners); i++)
		kill_process(&partners[i]);
}

Test(stream_peers, one_that_restarts_at_once_is_not_taken_for_the_old_one) {
	struct weir_node *node = node_with(SETTINGS("network.failure-timeout=1min"));
	struct partner partner = {0};
	start_process(&partner);
	join(node, &partner);
	kill_process(&partner);
	start_process(&partner);
	expect_lost(&partner, "restarted");
	join(node, &partner);
	finish(&partner);
	OK(weir_node_close(node));
	kill_process(&partner);
}

Test(stream_peers, closing_reports_a_finished_stream_that_never_arrived) {
	struct weir_node *node = node_with(SETTINGS("network.connect-timeout=100ms"));
	struct partner partner = {0};
	start_process(&partner);
	kill_process(&partner);
	struct weir_stream *out = open_to(node, partner.address);
	OK(send_pattern(out, 10, 0, 0));
	OK(weir_stream_finish(out));
	FAILS(WEIR_IO_PEER_LOST, partner.address, weir_node_close(node));
}
