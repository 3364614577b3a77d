// The command /weir/job on DPDK's telemetry socket, which a node has if its `eal` says --telemetry.
#pragma once

#include "control/monitor/publisher.h"

// Starts to answer from `publisher`. With NULL it stops, and waits for an answer in progress.
void telemetry_serve(struct publisher *publisher);
