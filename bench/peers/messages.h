// What the peers of `weir bench streams` share: the measurement, with that command's own code for
// writing and checking every byte. A peer supplies only the sending and the receiving.
#pragma once

#include "control/lab/streams/work.h"
#include "dataplane/base/histogram.h"
#include "drivers/os/affinity.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRIAL_USAGE "rate|round-trip MESSAGE_SIZE WARM_UP SECONDS WINDOW"
#define TRIAL_WORDS 5
#define WINDOW_MAX 1024

struct message_trial {
	bool round_trips;
	size_t size;
	uint64_t warm_up;
	uint64_t duration;
	uint32_t window; // the sends that may be outstanding, and the receives that are posted
	uint64_t sent;
	uint64_t received;
	bool ended; // an empty message has arrived
	struct arrival_meter meter;
};

struct message_peer {
	// Sends a message that trial_write has written, without waiting unless the window is full.
	void (*send)(struct message_trial *trial, size_t size);
	// Waits until it has given at least one message to trial_take.
	void (*receive)(struct message_trial *trial);
};

static inline struct message_trial trial_from(char *const words[TRIAL_WORDS]) {
	const struct message_trial trial = {
		strcmp(words[0], "round-trip") == 0, strtoul(words[1], NULL, 10),
		(uint64_t)(strtod(words[2], NULL) * SECOND),
		(uint64_t)(strtod(words[3], NULL) * SECOND), strtoul(words[4], NULL, 10)};
	if ((!trial.round_trips && strcmp(words[0], "rate") != 0) || trial.size == 0 ||
	    trial.size > GIB || trial.window == 0 || trial.window > WINDOW_MAX)
		errx(2, "expected " TRIAL_USAGE ", with a window of 1 to %d", WINDOW_MAX);
	return trial;
}

// A buffer for each place in the window.
static inline void trial_allocate(const struct message_trial *trial, void **buffers) {
	const size_t stride = (trial->size + 63) / 64 * 64;
	uint8_t *all = aligned_alloc(64, stride * trial->window);
	if (all == NULL)
		err(1, "aligned_alloc");
	for (uint32_t i = 0; i < trial->window; i++)
		buffers[i] = all + i * stride;
}

static inline void trial_write(struct message_trial *trial, void *message, size_t size) {
	work_write(message, size, trial->sent++);
}

static inline void trial_take(struct message_trial *trial, const void *message, size_t size) {
	if (size == 0) {
		trial->ended = true;
		return;
	}
	if (size != trial->size || !work_check(message, size, trial->received))
		errx(1, "message %" PRIu64 " is not what was sent", trial->received);
	if (trial->received++ == 0)
		trial->meter = arrival_meter_start(size, trial->warm_up, trial->duration);
	if (!trial->round_trips)
		arrival_meter_count(&trial->meter);
}

static inline void time_round_trips(struct message_trial *trial, struct message_peer peer) {
	static struct histogram times;
	const uint64_t start = clock_now() + trial->warm_up;
	for (uint64_t now = 0; now < start + trial->duration || times.count == 0;) {
		const uint64_t sent_at = clock_now();
		peer.send(trial, trial->size);
		peer.receive(trial);
		now = clock_now();
		if (sent_at >= start)
			histogram_add(&times, now - sent_at);
	}
	printf("{\"round_trip\": {\"p50_us\": %.3f, \"p99_us\": %.3f}}\n",
	       (double)histogram_quantile(&times, 0.5) / MICROSECOND,
	       (double)histogram_quantile(&times, 0.99) / MICROSECOND);
}

// Each end's last message is empty. One end prints the figures, as `weir bench streams --json`
// does.
static inline void run_client(struct message_trial *trial, struct message_peer peer) {
	// The first round trip makes the connection.
	peer.send(trial, trial->size);
	peer.receive(trial);
	const uint64_t end = clock_now() + trial->warm_up + trial->duration;
	const uint64_t batch = work_batch(trial->size);
	if (trial->round_trips)
		time_round_trips(trial, peer);
	else
		do {
			for (uint64_t i = 0; i < batch; i++)
				peer.send(trial, trial->size);
		} while (clock_now() < end);
	peer.send(trial, 0);
	peer.receive(trial);
}

static inline void run_server(struct message_trial *trial, struct message_peer peer) {
	for (peer.receive(trial); !trial->ended; peer.receive(trial))
		if (trial->round_trips || trial->sent == 0)
			peer.send(trial, trial->size);
	const double rate = arrivals_per_second(arrival_meter_finish(&trial->meter));
	peer.send(trial, 0);
	if (!trial->round_trips)
		printf("{\"messages_per_second\": %.0f, \"payload_gbps\": %.3f}\n", rate,
		       rate * (double)trial->size * 8 / 1e9);
}
