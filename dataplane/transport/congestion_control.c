#include "dataplane/transport/congestion_control.h"

#include "dataplane/transport/wire.h"

#include <math.h>

#define BUDGET_START 32.0
#define BUDGET_MIN 6.0
#define SAMPLE_MIN 192.0
#define CUT_MIN 0.125
#define CUT_MAX 0.5
// More loss than this after a cut means that the cut was too small, unless no more can be cut.
#define PLAUSIBLE_LOSS 0.1
#define USUAL_LOSS_MAX 0.3
#define NOISE_DEVIATIONS 2.0

void congestion_init(struct congestion_control *congestion, uint32_t queue_capacity) {
	// The rest of the queue is for acks and notes.
	double budget_max = fmax(queue_capacity * 0.75, BUDGET_MIN);
	*congestion = (struct congestion_control){
		.budget = fmin(BUDGET_START, budget_max), .budget_max = budget_max};
}

static double grown(struct congestion_control *congestion) {
	if (congestion->ceiling == 0)
		return congestion->budget * 1.5;
	// Close in on the level that failed, then leave it behind ever faster.
	double gap = congestion->ceiling - congestion->budget;
	if (gap > 2 * congestion->step)
		return congestion->budget + gap / 2;
	congestion->step = fmin(congestion->step * 1.5, congestion->budget / 4);
	return congestion->budget + congestion->step;
}

static double noise_of(const struct congestion_control *congestion) {
	return NOISE_DEVIATIONS * sqrt(congestion->usual_loss / (double)congestion->expected);
}

static void learn_usual_loss(struct congestion_control *congestion, double loss) {
	bool after_cut = congestion->just_cut &&
		(loss <= PLAUSIBLE_LOSS || congestion->budget == BUDGET_MIN);
	if (after_cut || loss < congestion->usual_loss - noise_of(congestion) / 2)
		congestion->usual_loss += (fmin(loss, USUAL_LOSS_MAX) - congestion->usual_loss) /
			(after_cut ? 3 : 12);
}

static void decide(struct congestion_control *congestion) {
	double loss = fmax((double)(congestion->expected - congestion->arrived), 0) /
		(double)congestion->expected;
	learn_usual_loss(congestion, loss);
	double before = congestion->budget;
	congestion->just_cut = loss > congestion->usual_loss + noise_of(congestion);
	if (congestion->just_cut) {
		// By more than all the loss, so that none of what remains is the budget's doing.
		congestion->budget = fmax(before * (1 - fmin(CUT_MIN + loss, CUT_MAX)), BUDGET_MIN);
		congestion->ceiling = before * (1 - fmax(loss - congestion->usual_loss, 0) / 2);
		congestion->step = before / 128;
	} else if (congestion->budget_used) { // senders with room to spare say nothing about more
		congestion->budget = fmin(grown(congestion), congestion->budget_max);
	}
	// A round for the senders to hear of the cut, and one for their earlier losses to show.
	congestion->settling = congestion->just_cut
		? 2 * ((int64_t)before + congestion->window_limited_senders)
		: 0;
	congestion->expected = 0;
	congestion->arrived = 0;
	congestion->budget_used = false;
}

void congestion_count(
	struct congestion_control *congestion, uint64_t advance, bool window_limited) {
	if (congestion->settling > 0) {
		congestion->settling -= (int64_t)advance;
		return;
	}
	congestion->expected += (int64_t)advance;
	congestion->arrived++;
	congestion->budget_used |= window_limited;
	double sample = (double)congestion->expected;
	if (sample >= SAMPLE_MIN && sample >= 2 * congestion->budget)
		decide(congestion);
}

uint32_t congestion_share(const struct congestion_control *congestion, bool window_limited) {
	uint32_t senders = congestion->window_limited_senders + (window_limited ? 0 : 1);
	return (uint32_t)ceil(congestion->budget * SHARE_UNIT / senders);
}
