#include "dataplane/link/intake.h"

#include "dataplane/wire/wire.h"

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

static double noise_of(const struct intake *intake) {
	return NOISE_DEVIATIONS * sqrt(intake->usual_loss / (double)intake->expected);
}

static void learn_usual_loss(struct intake *intake, double loss) {
	bool after_cut =
		intake->just_cut && (loss <= PLAUSIBLE_LOSS || intake->budget == BUDGET_MIN);
	if (after_cut || loss < intake->usual_loss - noise_of(intake) / 2)
		intake->usual_loss +=
			(fmin(loss, USUAL_LOSS_MAX) - intake->usual_loss) / (after_cut ? 3 : 12);
}

static void decide(struct intake *intake) {
	double loss =
		fmax((double)(intake->expected - intake->arrived), 0) / (double)intake->expected;
	learn_usual_loss(intake, loss);
	double before = intake->budget;
	intake->just_cut = loss > intake->usual_loss + noise_of(intake);
	if (intake->just_cut) {
		// By more than all the loss, so that none of what remains is the budget's doing.
		intake->budget = fmax(before * (1 - fmin(CUT_MIN + loss, CUT_MAX)), BUDGET_MIN);
		intake->ceiling = before * (1 - fmax(loss - intake->usual_loss, 0) / 2);
		intake->step = before / 128;
	} else if (intake->budget_used) { // senders with room to spare say nothing about more
		intake->budget = fmin(grown(intake), intake->budget_max);
	}
	// A round for the senders to hear of the cut, and one for their earlier losses to show.
	intake->settling = intake->just_cut ? 2 * ((int64_t)before + intake->eager_senders) : 0;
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
