// What the first node prints about a job: a progress line on a terminal, and a few lines at the
// end.
#pragma once

#include "control/monitor/summary.h"

struct progress {
	uint64_t shown_at;
	uint64_t records; // read by the sources when the line was last shown
	uint64_t duration;
	// By stage, the buffer columns of TABLE_TASKS, summed over all updates of the line.
	double buffers[STAGES_MAX][TASK_FLOATING_USED + 1];
};

// Returns when to call it again.
uint64_t progress_update(struct progress *progress, const struct controller *controller);
// For a job that has finished: its records, its rate and how full its buffers were.
void progress_report(const struct progress *progress, const struct controller *controller);
// For a job that has ended in any way: what held it back, if anything did.
void progress_report_findings(const struct controller *controller);
