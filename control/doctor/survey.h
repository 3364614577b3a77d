// What `weir doctor` and `weir topology` look at: this machine, and a job's nodes on it.
#pragma once

#include "control/job/job.h"
#include "drivers/setup/pools.h"

struct survey {
	struct machine machine;
	const struct job *job; // may be NULL
	uint32_t chosen;       // a node, or EVERY_NODE for those whose devices are here
};

// `job`, `node` and `root` may be NULL. `root` names a folder that holds a copy of another
// machine's /sys, /proc and /dev. Close `machine` afterwards, even after a failure.
int survey_open(
	struct survey *survey, const struct job *job, const char *node, const char *root,
	struct weir_error *error);
bool survey_covers(const struct survey *survey, uint32_t node);

// Where workers would go beside a NIC, with the default settings.
int survey_place_beside(
	const struct survey *survey, int nic_node, uint32_t workers, struct host_layout *layout,
	struct weir_error *error);
int survey_place_node(
	const struct survey *survey, uint32_t node, struct host_layout *layout,
	struct weir_error *error);
// As survey_place_node, and also sizes the pools that the node would have.
int survey_plan_node(
	const struct survey *survey, uint32_t node, struct host_layout *layout, struct pools *pools,
	struct weir_error *error);
