#include "drivers/ports/parking.h"

#include "drivers/host/clock.h"

#include <pthread.h>
#include <rte_alarm.h>

#define PATIENCE SECOND

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool wanted;
static bool parked;

static void park(void *unused) {
	(void)unused;
	pthread_mutex_lock(&lock);
	parked = true;
	pthread_cond_broadcast(&changed);
	while (wanted)
		pthread_cond_wait(&changed, &lock);
	parked = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

bool parking_hold(uint64_t delay) {
	const struct timespec deadline = clock_span(clock_now() + delay + PATIENCE);
	pthread_mutex_lock(&lock);
	wanted = true;
	int result = parked ? 0 : rte_eal_alarm_set(max_u64(delay / MICROSECOND, 1), park, NULL);
	while (!parked && result == 0)
		result = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
	const bool held = wanted = parked;
	pthread_mutex_unlock(&lock);
	return held;
}

void parking_release(void) {
	pthread_mutex_lock(&lock);
	wanted = false;
	pthread_cond_broadcast(&changed);
	while (parked)
		pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
}
