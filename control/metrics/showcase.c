#include "control/metrics/showcase.h"

#include <time.h>

#define PATIENCE_READINGS 5

void showcase_open(struct showcase *showcase, struct picture *picture, struct doorbell *control) {
	*showcase = (struct showcase){
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, picture_hold(picture),
		control};
}

// Unlocks.
static void replace(struct showcase *showcase, struct picture *picture) {
	struct picture *old = showcase->picture;
	showcase->picture = picture;
	pthread_cond_broadcast(&showcase->changed);
	pthread_mutex_unlock(&showcase->lock);
	picture_release(old);
}

void showcase_put(struct showcase *showcase, struct picture *picture) {
	if (picture != showcase->picture && pthread_mutex_trylock(&showcase->lock) == 0)
		replace(showcase, picture_hold(picture));
}

void showcase_close(struct showcase *showcase) {
	pthread_mutex_lock(&showcase->lock);
	replace(showcase, NULL);
}

static void await_channels(struct showcase *showcase) {
	struct timespec until;
	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += PATIENCE_READINGS * showcase->picture->roster->interval / SECOND + 1;
	showcase->channels_wanted = true;
	doorbell_ring(showcase->control);
	int result = 0;
	while (result == 0 && showcase->picture != NULL && showcase->picture->running &&
	       !picture_has_channels(showcase->picture))
		result = pthread_cond_clockwait(
			&showcase->changed, &showcase->lock, CLOCK_MONOTONIC, &until);
}

struct picture *showcase_take(struct showcase *showcase, bool with_channels) {
	pthread_mutex_lock(&showcase->lock);
	if (with_channels && showcase->picture != NULL)
		await_channels(showcase);
	struct picture *picture =
		showcase->picture != NULL ? picture_hold(showcase->picture) : NULL;
	pthread_mutex_unlock(&showcase->lock);
	return picture;
}
