// A trial is one period of traffic from the first node, as in RFC 2544.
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
	uint64_t settle; // after this long without an arrival, the missing frames count as lost
};

// Each end's counts, which can be summed over trials.
struct trial_counts {
	uint64_t near[RAW_COUNTS];
	uint64_t far[RAW_COUNTS]; // zero unless the far end is weir
};

// A stop ends the trial early, which is not a failure.
int trial_run(
	struct test_node *node, const struct trial *trial, struct trial_counts *counts,
	struct weir_error *error);
// The rates, what limited them, and where frames were lost.
json_t *trial_result(
	const struct test_node *node, const struct trial *trial, const struct trial_counts *counts);
// The rates of the trial's frames at the link's speed.
json_t *trial_link_limit(const struct trial *trial);
