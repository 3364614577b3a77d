// Where the control thread puts the latest picture for other threads. It never waits for them.
#pragma once

#include "control/metrics/picture.h"

#include <pthread.h>

struct showcase {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct picture *picture; // NULL once it is closed
	struct doorbell *control;
	atomic_bool channels_wanted; // for the control thread to take
};

void showcase_open(struct showcase *showcase, struct picture *picture, struct doorbell *control);
// Does nothing if another thread is at the showcase; the next call makes up for it.
void showcase_put(struct showcase *showcase, struct picture *picture);
void showcase_close(struct showcase *showcase);
// The caller releases the picture. For one with channels, it waits until the nodes have sent them,
// or for a few readings at most. NULL once the showcase is closed.
struct picture *showcase_take(struct showcase *showcase, bool with_channels);
