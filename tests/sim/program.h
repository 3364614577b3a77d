// The threads of a program that serves a simulated job's endpoints. Each is an actor that polls its
// endpoint. A source sends what `numbers` would emit, and a sink passes its events to `collect`.
#pragma once

#include "tests/sim/sim.h"

struct program_thread {
	struct actor actor;
	const struct weir_stage *stage;
	uint32_t index;
	uint64_t poll_interval;
	struct weir_endpoint *endpoint;
	bool finished;   // a source, in this attempt
	uint32_t room;   // a sink asks for a commit when it holds this many records; 0 for never
	uint32_t open;   // records since the last barrier
	uint32_t sealed; // before it, and not yet committed
	uint32_t most_held;
	uint32_t commits;
	bool pauses; // a sink pauses its input from each barrier to its commit
	bool paused;
	uint32_t taken_in_pause;
};

struct program {
	struct endpoint_registry *registry;
	uint32_t thread_count;
	struct program_thread threads[];
};

// Starts a thread for each task of each WEIR_PROGRAM stage.
struct program *program_start(struct sim *sim, uint64_t poll_interval, uint32_t room);
// Ends the program, and then calls sim_free.
void program_free(struct program *program, struct sim *sim);
