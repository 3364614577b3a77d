// The TCP baseline for `weir bench latency`: 64-byte round trips over loopback TCP, between two
// pinned processes that poll without sleeping. It keeps the same schedule and the same histogram,
// and reports the same figures as that command's `idle` and `alone` loads.
//
//   tcp-round-trip [SECONDS [PROBES_A_SECOND]]
#include "control/lab/round_trips.h"
#include "drivers/os/clock.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARM_UP (100 * MILLISECOND)

struct message {
	uint64_t due;
	uint8_t rest[56];
};

static struct histogram from_due, from_leaving;

static int must(int result, const char *what) {
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void connect_pair(int ends[2]) {
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
	must(bind(listener, (struct sockaddr *)&address, size), "bind");
	must(listen(listener, 1), "listen");
	must(getsockname(listener, (struct sockaddr *)&address, &size), "getsockname");
	ends[0] = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
	must(connect(ends[0], (struct sockaddr *)&address, size), "connect");
	ends[1] = must(accept(listener, NULL, NULL), "accept");
	close(listener);
	for (int i = 0; i < 2; i++)
		must(setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)),
		     "TCP_NODELAY");
}

// Pins this process to allowed CPU number `place`, as weir pins its two nodes.
static void pin(int place) {
	cpu_set_t cpus;
	must(sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity");
	place %= CPU_COUNT(&cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && place-- != 0)
			CPU_CLR(cpu, &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

// False when the other end has closed.
static bool poll_message(int fd, struct message *message) {
	for (size_t have = 0; have < sizeof(*message);) {
		ssize_t size =
			recv(fd, (char *)message + have, sizeof(*message) - have, MSG_DONTWAIT);
		if (size == 0)
			return false;
		if (size > 0 || errno != EAGAIN)
			have += must((int)size, "recv");
	}
	return true;
}

static void probe(int fd, uint64_t duration, uint64_t interval) {
	const uint64_t timed_from = clock_now() + WARM_UP;
	for (uint64_t due = timed_from - WARM_UP; due < timed_from + duration; due += interval) {
		uint64_t left = 0;
		while ((left = clock_now()) < due)
			;
		struct message message = {due};
		must((int)send(fd, &message, sizeof(message), 0), "send");
		if (!poll_message(fd, &message))
			errx(1, "the echoing process has gone");
		const uint64_t now = clock_now();
		if (due < timed_from)
			continue;
		histogram_add(&from_due, now - message.due);
		histogram_add(&from_leaving, now - left);
	}
}

int main(int argc, char **argv) {
	const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	const double rate = argc > 2 ? strtod(argv[2], NULL) : 20000;
	if (argc > 3 || !(seconds > 0 && seconds < 1e6 && rate >= 1 && rate <= 1e7))
		errx(2, "usage: tcp-round-trip [SECONDS [PROBES_A_SECOND]]");
	int ends[2];
	connect_pair(ends);
	const bool echoes = must(fork(), "fork") == 0;
	close(ends[!echoes]);
	pin(echoes);
	if (echoes) {
		for (struct message message; poll_message(ends[1], &message);)
			must((int)send(ends[1], &message, sizeof(message), 0), "send");
		return 0;
	}
	probe(ends[0], (uint64_t)(seconds * SECOND), (uint64_t)(SECOND / rate));
	close(ends[0]);
	wait(NULL);
	json_t *summary = round_trips_summary(&from_due);
	json_object_set_new(summary, "alone", round_trips_summary(&from_leaving));
	must(json_dumpf(summary, stdout, JSON_REAL_PRECISION(12)), "stdout");
	json_decref(summary);
	putchar('\n');
	return 0;
}
