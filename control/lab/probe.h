// Three ordinary operators that time round trips: `probe` stamps records, `echo` passes them back
// and `collect`, on the probe's node and so on its clock, times them.
//
// A record is stamped with the time at which it should have left. A stall therefore counts against
// every record that it held up, not just one: there is no coordinated omission.
#pragma once

#include "dataplane/base/counter.h"
#include "dataplane/base/histogram.h"

#include <weir.h>

#define PROBE_LEVELS_MAX 16
#define PROBE_RECORD_MIN 16
#define PROBE_FLOOD_TIME (400 * MILLISECOND) // to find the full load; the first half is not counted

struct probe_level {
	double load; // a share of the full load; 0 for idle
	double rate; // records a second
	// The exception, for comparing with ping-pong tools: a record leaves only when the last one
	// is back, and is timed from then.
	bool alone;
	struct histogram round_trips;
};

// The data of the probe and collect stages, which have one task each. Read it after the job.
struct probe_course {
	uint32_t record_size;
	uint64_t warm_up; // of each level
	uint64_t duration;
	double idle_rate;
	double full_rate; // measured, if a level has a load
	uint32_t level_count;
	struct probe_level levels[PROBE_LEVELS_MAX];
	_Alignas(64) counter returned;
};

extern const struct weir_operator *const probe_operators[]; // ends with NULL

bool probe_needs_flood(const struct probe_course *course);
