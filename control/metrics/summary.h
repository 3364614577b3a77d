// The whole job's figures, put together on the first node from every node's latest sample.
#pragma once

#include "control/cluster/controller.h"

// A field of a stage's sample, summed over the nodes.
uint64_t
summary_stage_total(const struct controller *controller, uint32_t stage, const char *field);
// From the first record to the last.
uint64_t summary_duration(const struct controller *controller);
// What --summary writes.
json_t *summary_json(const struct controller *controller);
