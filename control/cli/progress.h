// What the first node shows of a job: a progress line on a terminal, and a few lines at the end.
#pragma once

#include "control/cluster/controller.h"

// Buffers in use and in all, summed over the samples so far.
struct buffer_use {
	double used[3];
	double total[3];
};

struct progress {
	uint64_t shown_at;
	uint64_t records;
	uint64_t duration;
	struct buffer_use stages[STAGES_MAX];
};

// Returns when to call it again.
uint64_t progress_update(struct progress *progress, const struct controller *controller);
// However the job has ended: what held it back, if anything did.
void progress_report_findings(const struct controller *controller);
void progress_report(const struct progress *progress, const struct controller *controller);
