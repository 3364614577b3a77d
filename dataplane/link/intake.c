#include "dataplane/link/intake.h"

#include "dataplane/wire/wire.h"

#include <math.h>

#define BUDGET_START 32.0
#define BUDGET_MIN 6.0
#define SAMPLE_MIN 192.0
#define CUT_MIN 0.125
#define CUT_MAX 0.5
// Below CUT_MIN, so that a cut always ends the loss that the budget itself causes.
#define USUAL_LOSS_MAX 0.1
#define NOISE_DEVIATIONS 2.0

void intake_init(struct intake *intake, uint32_t queue_capacity) {
	// The rest of the queue is for acks and notes.
	double budget_max = fmax(queue_capacity * 0.75, BUDGET_MIN);
	*intake =
		(struct intake){.budget = fmin(BUDGET_START, budget_max), .budget_max = budget_max};
}

static double grown(struct intake *intake) {
	if (intake->ceiling == 0)
		return intake->budget * 1.5;
	// Close in on the level that failed, then leave it behind ever faster.
	double gap = intake->ceiling - intake->budget;
	if (gap > 2 * intake->step)
		return intake->budget + gap / 2;
	intake->step = fmin(intake->step * 1.5, intake->budget / 4);
	return intake->budget + intake->step;
}

static void decide(struct intake *intake) {
	double sample = (double)intake->expected;
	double loss = fmax(sample - (double)intake->arrived, 0) / sample;
	if (intake->just_cut)
		intake->usual_loss += (fmin(loss, USUAL_LOSS_MAX) - intake->usual_loss) / 3;
	else if (loss < intake->usual_loss)
		intake->usual_loss += (loss - intake->usual_loss) / 64;
	double excess = loss - intake->usual_loss;
	double noise = NOISE_DEVIATIONS * sqrt(intake->usual_loss / sample);

	double before = intake->budget;
	// Senders that had room to spare say nothing about a larger budget.
	intake->just_cut = excess > noise;
	if (intake->just_cut) {
		intake->ceiling = before;
		intake->step = before / 64;
		intake->budget = fmax(before * (1 - fmin(CUT_MIN + excess, CUT_MAX)), BUDGET_MIN);
	} else if (intake->budget_used) {
		intake->budget = fmin(grown(intake), intake->budget_max);
	}
	intake->settling = intake->just_cut ? (int64_t)before + intake->eager_senders : 0;
	intake->expected = 0;
	intake->arrived = 0;
	intake->budget_used = false;
}

void intake_count(struct intake *intake, uint64_t advance, bool eager) {
	if (intake->settling > 0) {
		intake->settling -= (int64_t)advance;
		return;
	}
	intake->expected += (int64_t)advance;
	intake->arrived++;
	intake->budget_used |= eager;
	double sample = (double)intake->expected;
	if (sample >= SAMPLE_MIN && sample >= 2 * intake->budget)
		decide(intake);
}

uint32_t intake_share(const struct intake *intake, bool eager) {
	uint32_t senders = intake->eager_senders + (eager ? 0 : 1);
	return (uint32_t)ceil(intake->budget * SHARE_UNIT / senders);
}
