#include "control/base/json.h"
#include "control/lab/raw/trial.h"

#include <math.h>

#define CLOSE_ENOUGH 0.99
#define BLOCKED_SHARE 0.1

static json_t *rates(const struct trial *trial, double frames, double payload, double seconds) {
	const double gigabits = seconds > 0 ? 8 / seconds / 1e9 : 0;
	const double bytes = payload + frames * trial->mix.overhead;
	return json_pack(
		"{sI sf sf sf sf}", "frames", (json_int_t)frames, "frames_per_second",
		seconds > 0 ? frames / seconds : 0, "wire_gbps",
		(bytes + frames * WIRE_OVERHEAD) * gigabits, "frame_gbps", bytes * gigabits,
		"payload_gbps", payload * gigabits);
}

// A queue on the way stretches the arrivals; over the sending time alone, its contents would count
// as throughput.
static json_t *arrivals(const struct trial *trial, const json_t *end, double seconds) {
	return rates(
		trial, number_at(end, "received"), number_at(end, "received_bytes"),
		fmax(seconds, number_at(end, "arrival_time") / SECOND));
}

// Sequence numbers say how many were lost, and counters only where, so the places always add up.
static json_t *places_of_loss(uint64_t sent, const json_t *from, const json_t *to) {
	static const char *const places[] = {"sender", "rx_ring", "rx_errors", "empty_pool"};
	uint64_t left = sent - min_u64(sent, integer_at(to, "received"));
	json_t *leg = json_pack("{sI}", "lost", (json_int_t)left);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		const uint64_t count = min_u64(left, integer_at(i == 0 ? from : to, places[i]));
		set_integer(leg, places[i], count);
		left -= count;
	}
	set_integer(leg, "network", left);
	return leg;
}

static json_t *legs(const struct trial *trial, const json_t *near, const json_t *far) {
	const uint64_t sent = integer_at(near, "sent");
	if (trial->far_end == FAR_MIRROR)
		return json_pack("{so}", "round_trip", places_of_loss(sent, near, near));
	return json_pack(
		"{so so*}", "outbound", places_of_loss(sent, near, far), "return",
		trial->both_ways ? places_of_loss(integer_at(far, "reflected"), far, near) : NULL);
}

static const char *
limit(const struct station *station, const struct trial *trial, const json_t *near,
      const json_t *sent) {
	// A trial sends a whole number of frames.
	if (trial->rate > 0 &&
	    number_at(near, "sent") + 1 >=
	            CLOSE_ENOUGH * trial->rate * number_at(near, "send_time") / SECOND)
		return "rate";
	if (trial->link_speed > 0 &&
	    number_at(sent, "wire_gbps") * 1e9 >= CLOSE_ENOUGH * (double)trial->link_speed)
		return "link";
	const double blocked = number_at(near, "blocked_time") / station->worker_count;
	return blocked > BLOCKED_SHARE * number_at(near, "send_time") ? "device" : "generator";
}

static json_t *
losses(const struct trial *trial, const json_t *near, const json_t *far, double seconds) {
	if (trial->far_end == FAR_NONE)
		return json_pack("{sn sn sn}", "frames_received", "frames_lost", "loss");
	const json_t *last = trial->both_ways ? near : far;
	const uint64_t sent = integer_at(near, "sent"), received = integer_at(last, "received");
	const uint64_t lost = sent - min_u64(sent, received);
	return json_pack(
		"{sI sI sf sI sI so so* so}", "frames_received", received, "frames_lost", lost,
		"loss", (double)lost / (double)max_u64(sent, 1), "frames_reordered",
		integer_at(last, "reordered"), "frames_duplicated",
		integer_at(near, "duplicates") + integer_at(far, "duplicates"), "delivered",
		arrivals(trial, last, seconds), "far_received",
		trial->far_end == FAR_WEIR && trial->both_ways ? arrivals(trial, far, seconds)
							       : NULL,
		"lost_at", legs(trial, near, far));
}

json_t *
trial_account(const struct station *station, const struct trial *trial, const json_t *tally) {
	const json_t *near = json_object_get(tally, "near"), *far = json_object_get(tally, "far");
	const double seconds = number_at(near, "send_time") / SECOND;
	const double tsc_hz = number_at(json_object_get(station->rig, "machine"), "tsc_hz");
	json_t *sent =
		rates(trial, number_at(near, "sent"), number_at(near, "sent_bytes"), seconds);
	json_t *account = json_pack(
		"{sI sf so so ss sf sI}", "frames_sent", integer_at(near, "sent"), "seconds",
		seconds, "asked_frames_per_second",
		trial->rate > 0 ? json_real(trial->rate) : json_null(), "sent", sent, "limited_by",
		limit(station, trial, near, sent), "cycles_per_frame",
		number_at(near, "busy_time") * tsc_hz / SECOND / fmax(number_at(near, "sent"), 1),
		"pause_frames", integer_at(near, "pause_frames") + integer_at(far, "pause_frames"));
	if (integer_at(near, "device_sent") > 0)
		set_integer(account, "device_frames_sent", integer_at(near, "device_sent"));
	json_object_update_new(account, losses(trial, near, far, seconds));
	// The headline rates are of what got through, where that is known.
	json_object_update(
		account, trial->far_end == FAR_NONE ? sent : json_object_get(account, "delivered"));
	json_object_del(account, "frames");
	return account;
}

json_t *trial_link_limit(const struct trial *trial) {
	const double frames = (double)trial->link_speed / 8 / (trial->mix.mean + WIRE_OVERHEAD);
	json_t *limits = rates(trial, frames, frames * (trial->mix.mean - trial->mix.overhead), 1);
	json_object_del(limits, "frames");
	return limits;
}
