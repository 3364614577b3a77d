// Two nodes' workers joined by a port in memory, for feeding one of them arbitrary datagrams.
#pragma once

#include "control/cluster/execution.h"
#include "dataplane/base/buffer.h"
#include "tests/fuzz/rig.h"

struct pair {
	struct execution *executions[2];
	struct link *links[2]; // each node's, to the other
};

struct pair pair_new(bool keyed);
// Aborts if an mbuf has leaked.
void pair_free(struct pair *pair);
// Lets time pass, and both nodes work. Unless `joined`, what they send is lost.
void pair_step(struct pair *pair, uint64_t time, bool joined);

// An input is a series of these, each followed by `size` bytes.
struct fuzz_step {
	uint8_t choices;
	uint8_t size;
};

bool fuzz_next(struct weir_bytes *input, struct fuzz_step *step, struct weir_bytes *body);

// The targets. Each aborts if something is wrong, and says whether the input got past the checks.
bool fuzz_frames(struct weir_bytes input);
bool fuzz_handshake(struct weir_bytes input);
bool fuzz_streams(struct weir_bytes input);
bool fuzz_job_file(struct weir_bytes input);
bool fuzz_checkpoint(struct weir_bytes input);
bool fuzz_csv(struct weir_bytes input);
bool fuzz_jsonl(struct weir_bytes input);
