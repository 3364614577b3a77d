// The nanoseconds in which a cache line goes from the sender's CPU to the receiver's and back. It
// shows whether they share a cache, which a hypervisor may change at any time.
#include "bench/peers/work.h"

#include <pthread.h>
#include <stdatomic.h>

#define TRIPS 20000

static _Alignas(64) atomic_uint ball;

static void *return_ball(void *unused) {
	pin(RECEIVER);
	for (unsigned count = 1; count < 2 * TRIPS; count += 2) {
		while (ball != count)
			;
		ball = count + 1;
	}
	return unused;
}

int main(void) {
	cpu_set_t allowed;
	pthread_t partner;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || CPU_COUNT(&allowed) < 2)
		errx(1, "two CPUs are needed");
	if (pthread_create(&partner, NULL, return_ball, NULL) != 0)
		errx(1, "cannot start a thread");
	pin(SENDER);
	uint64_t start = 0;
	for (unsigned count = 0; count < 2 * TRIPS; count += 2) {
		if (count == TRIPS) // the first half is for both threads to settle
			start = clock_now();
		ball = count + 1;
		while (ball != count + 2)
			;
	}
	printf("%.0f\n", (double)(clock_now() - start) / TRIPS * 2);
	return pthread_join(partner, NULL);
}
