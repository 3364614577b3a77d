// The frames that all senders together may have in flight toward one worker. The receiver sees all
// of an incast, so it runs the one congestion controller and hands out equal shares.
//
// Loss alone does not say that the budget is too large: a bad cable loses frames at any rate. So
// the controller experiments. It cuts the budget when loss rises above the usual, and takes the
// loss that remains after a cut as the usual.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct congestion_control {
	double budget; // frames
	double budget_max;
	double ceiling;    // the budget that last caused loss; 0 before any did
	double step;       // the next increase beyond the ceiling
	double usual_loss; // the share of packets that is lost whatever the budget
	bool just_cut;
	uint32_t window_limited_senders;

	// The measurement under way.
	int64_t settling; // packets still to come that were sent under the previous budget
	int64_t expected;
	int64_t arrived;
	bool budget_used;
};

void congestion_init(struct congestion_control *congestion, uint32_t queue_capacity);
// A packet arrived, `advance` numbers beyond its link's largest so far (0 if it was overtaken).
void congestion_count(struct congestion_control *congestion, uint64_t advance, bool window_limited);
// A sender's share, in 1/SHARE_UNIT of a frame.
uint32_t congestion_share(const struct congestion_control *congestion, bool window_limited);
