// Random faults for seeded trials.
#pragma once

#include "tests/sim/sim.h"

// Shows that the seeds reached the rare paths.
extern struct reached { uint64_t resent, restarts, unaligned, in_flight, failed; } reached;

// Chooses new fault rates (struct weather), starts the nodes that are down, runs for a while, and
// then pauses, cuts off or kills a node.
void faults_strike(struct sim *sim, bool may_kill);
// Stops the faults, and fails the test unless the job then finishes.
void faults_outlast(struct sim *sim);

// For SIM_FIRST and SIM_SEEDS.
uint64_t from_environment(const char *name, uint64_t fallback);
