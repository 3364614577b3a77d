#include "dataplane/transport/congestion_control.h"

#include "dataplane/base/units.h"
#include "dataplane/transport/wire.h"

#include <math.h>

#define BUDGET_START 32.0
#define BUDGET_MIN 6.0
#define SAMPLE_MIN 192.0
#define CUT_MIN 0.125
#define CUT_MAX 0.5
// If more than this fraction is still lost after a cut, congestion is taken to be the cause, and
// the loss does not become the usual rate. At the minimum budget it does.
#define PLAUSIBLE_LOSS 0.1
#define USUAL_LOSS_MAX 0.3
#define NOISE_DEVIATIONS 2.0

void budget_init(struct congestion_budget *budget, uint32_t queue_capacity) {
	// The rest of the queue is for control packets.
	double frames_max = fmax(queue_capacity * 0.75, BUDGET_MIN);
	*budget = (struct congestion_budget){
		.frames = fmin(BUDGET_START, frames_max), .frames_max = frames_max};
}

static double grown(struct congestion_budget *budget) {
	if (budget->ceiling == 0)
		return budget->frames * 1.5;
	// Halve the distance to the budget that last caused loss. Once there, go beyond it in steps
	// that grow.
	double gap = budget->ceiling - budget->frames;
	if (gap > 2 * budget->step)
		return budget->frames + gap / 2;
	budget->step = fmin(budget->step * 1.5, budget->frames / 4);
	return budget->frames + budget->step;
}

static double noise_of(const struct congestion_budget *budget) {
	return NOISE_DEVIATIONS * sqrt(budget->usual_loss / (double)budget->expected);
}

static void learn_usual_loss(struct congestion_budget *budget, double loss) {
	bool after_cut =
		budget->just_cut && (loss <= PLAUSIBLE_LOSS || budget->frames == BUDGET_MIN);
	if (after_cut || loss < budget->usual_loss - noise_of(budget) / 2)
		budget->usual_loss +=
			(fmin(loss, USUAL_LOSS_MAX) - budget->usual_loss) / (after_cut ? 3 : 12);
}

static void decide(struct congestion_budget *budget) {
	double loss =
		fmax((double)(budget->expected - budget->arrived), 0) / (double)budget->expected;
	learn_usual_loss(budget, loss);
	double before = budget->frames;
	budget->just_cut = loss > budget->usual_loss + noise_of(budget);
	if (budget->just_cut) {
		// Cut by more than the fraction that was lost, so that any loss that remains has
		// another cause than the budget.
		budget->frames = fmax(before * (1 - fmin(CUT_MIN + loss, CUT_MAX)), BUDGET_MIN);
		budget->ceiling = before * (1 - fmax(loss - budget->usual_loss, 0) / 2);
		budget->step = before / 128;
	} else if (budget->used) {
		// A budget that nobody has filled has not been shown to be safe, so it does not
		// grow.
		budget->frames = fmin(grown(budget), budget->frames_max);
	}
	// After a cut, skip two round trips of packets: one until the senders have heard of it, and
	// one until the losses from before it have shown.
	budget->settling =
		budget->just_cut ? 2 * ((int64_t)before + budget->window_limited_senders) : 0;
	budget->expected = 0;
	budget->arrived = 0;
	budget->used = false;
}

void budget_count_packet(struct congestion_budget *budget, uint64_t advance, bool window_limited) {
	if (budget->settling > 0) {
		budget->settling -= (int64_t)advance;
		return;
	}
	budget->expected += (int64_t)advance;
	budget->arrived++;
	budget->used |= window_limited;
	double sample = (double)budget->expected;
	if (sample >= SAMPLE_MIN && sample >= 2 * budget->frames)
		decide(budget);
}

uint32_t budget_share(const struct congestion_budget *budget, bool window_limited) {
	uint32_t senders = budget->window_limited_senders + (window_limited ? 0 : 1);
	return (uint32_t)ceil(budget->frames * SHARE_UNIT / senders);
}

// Small, because all the senders of an incast start at once.
#define WINDOW_START 2
#define WINDOW_IDLE_TIME (20 * MILLISECOND)

void cwnd_init(struct congestion_window *window) {
	*window = (struct congestion_window){WINDOW_START, WINDOW_START * SHARE_UNIT};
}

uint32_t cwnd_room(struct congestion_window *window, uint32_t in_flight, uint64_t now) {
	if (in_flight == 0 && now - window->last_frame_at > WINDOW_IDLE_TIME)
		cwnd_restart(window);
	if (now < window->paced_until)
		return 0;
	uint32_t share = (window->share + window->dither % SHARE_UNIT) / SHARE_UNIT;
	uint32_t limit = clamp_u64(share, 1, window->frames);
	return limit - min_u64(limit, in_flight);
}

void cwnd_frame_sent(struct congestion_window *window, uint64_t round_trip, uint64_t now) {
	window->last_frame_at = now;
	if (window->share < SHARE_UNIT)
		window->paced_until = now + round_trip * SHARE_UNIT / window->share;
}

void cwnd_frame_acked(struct congestion_window *window) {
	window->frames += window->frames <= window->share / SHARE_UNIT;
}

uint64_t cwnd_set_share(struct congestion_window *window, uint32_t share) {
	window->share = clamp_u64(share, 1, UINT32_MAX / 2);
	window->dither += window->share;
	return min_u64(window->share, (uint64_t)window->frames * SHARE_UNIT);
}

void cwnd_restart(struct congestion_window *window) {
	window->frames = WINDOW_START;
}
