#include "control/lab/raw/trial.h"

#include "control/base/json.h"
#include "control/lab/raw/rpc.h"
#include "drivers/os/clock.h"

#include <stdlib.h>

#define WATCH_INTERVAL (50 * MILLISECOND)
#define FIRST_LOOK (5 * MILLISECOND)

const char *const far_end_names[] = {"auto", "weir", "mirror", "none", NULL};

// Each end's counts.
struct end_counts {
	json_t *near;
	json_t *far; // NULL unless the far end is weir
};

static void release(struct end_counts *ends) {
	json_decref(ends->near);
	json_decref(ends->far);
}

// Takes the question.
static int read_ends(
	struct station *station, const struct trial *trial, json_t *question,
	struct end_counts *ends, struct weir_error *error) {
	set_integer(question, "quiet_time", trial->duration + trial->settle);
	if (trial->far_end == FAR_WEIR)
		json_replace(
			&ends->far,
			talk_ask(
				station, json_incref(question),
				station->job->settings.network.failure_timeout));
	json_decref(question);
	json_replace(&ends->near, station_with_device(station, station_counts(station)));
	return trial->far_end != FAR_WEIR || json_is_object(ends->far)
		? 0
		: talk_silence(station, "", error);
}

static void send_traffic(struct station *station, const struct trial *trial, uint32_t id) {
	struct raw_order order = {
		id,
		false,
		trial->duration,
		trial->rate,
		trial->flows,
		trial->far_end != FAR_NONE && trial->both_ways,
		trial->mix.count};
	for (uint32_t i = 0; i < trial->mix.count; i++)
		order.sizes[i] = trial->mix.sizes[i] - trial->mix.overhead;
	station_order(station, order);
	const uint64_t end = clock_now() + trial->duration;
	while (station_is_sending(station)) {
		station_wait(
			station,
			clamp_u64(end - min_u64(end, clock_now()), MILLISECOND, WATCH_INTERVAL));
		for (uint32_t i = 0; i < station->worker_count && station->stop->presses > 0; i++)
			station->workers[i].tester.sending = false;
	}
}

// Reads the counters once everything has arrived, or nothing more does.
static int read_at_rest(
	struct station *station, const struct trial *trial, struct end_counts *ends,
	struct weir_error *error) {
	for (uint64_t wait = FIRST_LOOK, before = NEVER;; wait = trial->settle) {
		station_wait(station, wait);
		if (read_ends(station, trial, json_pack("{ss}", "ask", "counts"), ends, error) < 0)
			return -1;
		const uint64_t there = integer_at(ends->far, "received"),
			       back = integer_at(ends->near, "received");
		const uint64_t sent = integer_at(ends->near, "sent");
		const bool complete =
			(ends->far == NULL || there >= sent) && (!trial->both_ways || back >= sent);
		if (trial->far_end == FAR_NONE || complete || there + back == before)
			return 0;
		before = there + back;
	}
}

// The testers' counts start anew with each trial, and the device's do not.
static void add_end(json_t *tally, const char *end, json_t *before, json_t *after) {
	json_t *sums = json_copy(after), *value = NULL;
	const char *name = NULL;
	json_object_set_new(tally, end, sums);
	json_object_foreach (json_object_get(after, "device"), name, value)
		set_integer(
			sums, name,
			json_integer_value(value) -
				integer_at(json_object_get(before, "device"), name));
}

int trial_run(
	struct station *station, const struct trial *trial, json_t *tally,
	struct weir_error *error) {
	const uint32_t id = arc4random();
	struct end_counts before = {0}, after = {0};
	json_t *begin = json_pack(
		"{ss sI sb si}", "ask", "begin", "trial", (json_int_t)id, "reflect",
		trial->both_ways, "flows", trial->flows);
	int result = read_ends(station, trial, begin, &before, error);
	if (result == 0) {
		send_traffic(station, trial, id);
		result = read_at_rest(station, trial, &after, error);
	}
	if (result == 0) {
		add_end(tally, "near", before.near, after.near);
		add_end(tally, "far", before.far, after.far);
	}
	release(&before);
	release(&after);
	return result;
}
