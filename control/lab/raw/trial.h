// One stretch of traffic from the first node, and its account.
#pragma once

#include "control/lab/raw/test_node.h"
#include "control/lab/raw/traffic.h"

// A mirror returns every frame and knows nothing of weir, as testpmd in macswap mode does.
enum far_end { FAR_AUTO, FAR_WEIR, FAR_MIRROR, FAR_NONE };

extern const char *const far_end_names[]; // ends with NULL

struct trial {
	enum far_end far_end;
	struct frame_mix mix;
	bool both_ways;
	uint32_t flows;
	uint64_t link_speed; // bits a second; 0 if there is none
	double rate;         // frames a second; 0 for no limit
	uint64_t duration;
	uint64_t settle; // frames that take longer than this after the last one to arrive are lost
};

// Sets "near" and "far" in `tally` to each end's counts, which can be summed over trials. A stop
// ends the trial early but not in failure.
int trial_run(
	struct station *station, const struct trial *trial, json_t *tally,
	struct weir_error *error);
// account.c: the figures of a tally, with rates, the limit that was met and the places of loss.
json_t *
trial_account(const struct station *station, const struct trial *trial, const json_t *tally);
// The rates of such frames at the link's speed.
json_t *trial_link_limit(const struct trial *trial);
