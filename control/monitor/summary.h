// The totals of a whole job, on the first node. They come from each node's last sample, or from the
// checkpoint log if the job had already finished.
#pragma once

#include "control/monitor/monitor.h"

struct job_totals {
	uint64_t first_record; // from the start of the attempt; NEVER if there has been none
	uint64_t last_record;
	uint64_t duration; // from the first record to the last, including earlier attempts
	uint64_t records_in[STAGES_MAX];
	uint64_t records_out[STAGES_MAX];
	uint64_t frames_sent;
	uint64_t frames_resent;
	uint64_t frames_handed_off;
	uint64_t drops[DROP_REASON_COUNT];
};

struct job_totals job_totals(const struct controller *controller);
// What the checkpoint log keeps of a finished job: an object whose values add up to its totals.
json_t *job_totals_for_log(const struct controller *controller);
// What --summary writes.
json_t *summary_json(const struct controller *controller);
