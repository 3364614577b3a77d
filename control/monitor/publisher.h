// Hands the latest metrics snapshot from the control thread to the threads that export it. The
// control thread never waits for them.
#pragma once

#include "control/metrics/snapshot.h"

#include <pthread.h>

struct publisher {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct metrics *metrics; // NULL once the publisher is closed
	struct doorbell *control;
	atomic_bool channels_wanted; // set by readers, cleared by the control thread
};

void publisher_open(struct publisher *publisher, struct metrics *metrics, struct doorbell *control);
// Does nothing if a reader holds the lock; the next call makes up for it.
void publisher_put(struct publisher *publisher, struct metrics *metrics);
void publisher_close(struct publisher *publisher);
// The latest snapshot, which the caller releases, or NULL once the publisher is closed. With
// `with_channels` it first waits, for a few samples at most, until all nodes have sent channels.
struct metrics *publisher_take(struct publisher *publisher, bool with_channels);
