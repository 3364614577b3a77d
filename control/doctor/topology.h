// Describes the machine, and where weir would put things on it.
#pragma once

#include "control/doctor/survey.h"

// Gives {"allowed_cpus", "numa_nodes", "l3_groups", "cores", "nics", "placements"}; docs/hosts.md
// has the fields. Without a job it places `workers` beside each NIC.
json_t *topology_describe(const struct survey *survey, uint32_t workers, struct weir_error *error);
