#include "control/monitor/publisher.h"

#include <time.h>

#define SAMPLES_AWAITED 5

void publisher_open(
	struct publisher *publisher, struct metrics *metrics, struct doorbell *control) {
	*publisher = (struct publisher){
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, metrics_hold(metrics),
		control};
}

static void replace_and_unlock(struct publisher *publisher, struct metrics *metrics) {
	struct metrics *old = publisher->metrics;
	publisher->metrics = metrics;
	pthread_cond_broadcast(&publisher->changed);
	pthread_mutex_unlock(&publisher->lock);
	metrics_release(old);
}

void publisher_put(struct publisher *publisher, struct metrics *metrics) {
	if (metrics != publisher->metrics && pthread_mutex_trylock(&publisher->lock) == 0)
		replace_and_unlock(publisher, metrics_hold(metrics));
}

void publisher_close(struct publisher *publisher) {
	pthread_mutex_lock(&publisher->lock);
	replace_and_unlock(publisher, NULL);
}

static void await_channels(struct publisher *publisher) {
	struct timespec until;
	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += SAMPLES_AWAITED * publisher->metrics->index->interval / SECOND + 1;
	publisher->channels_wanted = true;
	doorbell_ring(publisher->control);
	int result = 0;
	while (result == 0 && publisher->metrics != NULL && publisher->metrics->running &&
	       !metrics_has_channels(publisher->metrics))
		result = pthread_cond_clockwait(
			&publisher->changed, &publisher->lock, CLOCK_MONOTONIC, &until);
}

struct metrics *publisher_take(struct publisher *publisher, bool with_channels) {
	pthread_mutex_lock(&publisher->lock);
	if (with_channels && publisher->metrics != NULL)
		await_channels(publisher);
	struct metrics *metrics = metrics_hold(publisher->metrics);
	pthread_mutex_unlock(&publisher->lock);
	return metrics;
}
