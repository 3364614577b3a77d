// The command /weir/job on DPDK's telemetry socket, which a node has if its `eal` says --telemetry.
#pragma once

#include "control/metrics/showcase.h"

// NULL stops it, and returns once no answer is being made.
void telemetry_serve(struct showcase *showcase);
