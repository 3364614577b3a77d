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

// Frames that wait in a queue arrive after sending has ended. Dividing by the sending time alone
// would overstate the rate, so the longer of the two times is used.
static json_t *arrivals(const struct trial *trial, const uint64_t *end, double seconds) {
	return rates(
		trial, (double)end[RAW_RECEIVED], (double)end[RAW_RECEIVED_BYTES],
		fmax(seconds, (double)end[RAW_ARRIVAL_TIME] / SECOND));
}

// Sequence numbers give the number of lost frames, and the drop counters only divide it up. What
// they do not explain is put down to the network, so the parts always add up.
static json_t *places_of_loss(uint64_t sent, const uint64_t *from, const uint64_t *to) {
	static const char *const places[] = {"sender", "rx_ring", "rx_errors", "empty_pool"};
	uint64_t left = sent - min_u64(sent, to[RAW_RECEIVED]);
	json_t *direction = json_pack("{sI}", "lost", (json_int_t)left);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		const uint64_t count = min_u64(left, (i == 0 ? from : to)[RAW_LOST_IN_SENDER + i]);
		set_integer(direction, places[i], count);
		left -= count;
	}
	set_integer(direction, "network", left);
	return direction;
}

static json_t *directions(const struct trial *trial, const uint64_t *near, const uint64_t *far) {
	const uint64_t sent = near[RAW_SENT];
	if (trial->far_end == FAR_MIRROR)
		return json_pack("{so}", "round_trip", places_of_loss(sent, near, near));
	return json_pack(
		"{so so*}", "outbound", places_of_loss(sent, near, far), "return",
		trial->both_ways ? places_of_loss(far[RAW_REFLECTED], far, near) : NULL);
}

static const char *
limit(const struct test_node *node, const struct trial *trial, const uint64_t *near,
      const json_t *sent) {
	// The 1 allows for rounding down to a whole number of frames.
	if (trial->rate > 0 &&
	    (double)near[RAW_SENT] + 1 >=
	            CLOSE_ENOUGH * trial->rate * (double)near[RAW_SEND_TIME] / SECOND)
		return "rate";
	if (trial->link_speed > 0 &&
	    number_at(sent, "wire_gbps") * 1e9 >= CLOSE_ENOUGH * (double)trial->link_speed)
		return "link";
	const double blocked = (double)near[RAW_BLOCKED_TIME] / node->worker_count;
	return blocked > BLOCKED_SHARE * (double)near[RAW_SEND_TIME] ? "device" : "generator";
}

static json_t *
losses(const struct trial *trial, const uint64_t *near, const uint64_t *far, double seconds) {
	if (trial->far_end == FAR_NONE)
		return json_pack("{sn sn sn}", "frames_received", "frames_lost", "loss");
	const uint64_t *last = trial->both_ways ? near : far;
	const uint64_t sent = near[RAW_SENT], received = last[RAW_RECEIVED];
	const uint64_t lost = sent - min_u64(sent, received);
	return json_pack(
		"{sI sI sf sI sI so so* so}", "frames_received", received, "frames_lost", lost,
		"loss", (double)lost / (double)max_u64(sent, 1), "frames_reordered",
		last[RAW_REORDERED], "frames_duplicated",
		near[RAW_DUPLICATES] + far[RAW_DUPLICATES], "delivered",
		arrivals(trial, last, seconds), "far_received",
		trial->far_end == FAR_WEIR && trial->both_ways ? arrivals(trial, far, seconds)
							       : NULL,
		"lost_at", directions(trial, near, far));
}

json_t *trial_result(
	const struct test_node *node, const struct trial *trial,
	const struct trial_counts *counts) {
	const uint64_t *near = counts->near, *far = counts->far;
	const double seconds = (double)near[RAW_SEND_TIME] / SECOND;
	const double tsc_hz = number_at(json_object_get(node->testbed, "machine"), "tsc_hz");
	json_t *sent = rates(trial, (double)near[RAW_SENT], (double)near[RAW_SENT_BYTES], seconds);
	json_t *result = json_pack(
		"{sI sf so so ss sf sI}", "frames_sent", near[RAW_SENT], "seconds", seconds,
		"asked_frames_per_second", json_null_unless_positive(trial->rate), "sent", sent,
		"limited_by", limit(node, trial, near, sent), "cycles_per_frame",
		(double)near[RAW_BUSY_TIME] * tsc_hz / SECOND / fmax((double)near[RAW_SENT], 1),
		"pause_frames", near[RAW_PAUSE_FRAMES] + far[RAW_PAUSE_FRAMES]);
	if (near[RAW_DEVICE_SENT] > 0)
		set_integer(result, "device_frames_sent", near[RAW_DEVICE_SENT]);
	json_object_update_new(result, losses(trial, near, far, seconds));
	// The headline rates are of what got through, where that is known.
	json_object_update(
		result, trial->far_end == FAR_NONE ? sent : json_object_get(result, "delivered"));
	json_object_del(result, "frames");
	return result;
}

json_t *trial_link_limit(const struct trial *trial) {
	const double frames = (double)trial->link_speed / 8 / (trial->mix.mean + WIRE_OVERHEAD);
	json_t *limits = rates(trial, frames, frames * (trial->mix.mean - trial->mix.overhead), 1);
	json_object_del(limits, "frames");
	return limits;
}
