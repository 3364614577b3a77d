// Two nodes' workers joined by a port in memory, for feeding one of them arbitrary datagrams.
#pragma once

#include "control/cluster/execution.h"
#include "dataplane/base/buffer.h"

struct pair {
	struct execution *executions[2];
	struct link *links[2]; // each node's, to the other
};

// Starts DPDK, so call it once in a process.
struct rte_mempool *fuzz_pool_new(uint32_t count, uint16_t size);

struct pair pair_new(bool keyed);
// Aborts if an mbuf has leaked.
void pair_free(struct pair *pair);
// Lets time pass, and both nodes work. Unless `joined`, what they send is lost.
void pair_step(struct pair *pair, uint64_t time, bool joined);

// A datagram from the first node to the second, yet to be sealed.
struct rte_mbuf *pair_datagram(struct pair *pair, uint8_t type, struct weir_bytes body);
void pair_deliver(struct rte_mbuf *datagram, uint32_t size);

// An input is a series of these, each followed by `size` bytes.
struct fuzz_step {
	uint8_t choices;
	uint8_t size;
};

bool fuzz_next(struct weir_bytes *input, struct fuzz_step *step, struct weir_bytes *body);

// The targets. Each aborts if something is wrong, and says whether the input got past the checks.
bool fuzz_frames(struct weir_bytes input);
bool fuzz_handshake(struct weir_bytes input);
bool fuzz_job_file(struct weir_bytes input);
bool fuzz_checkpoint(struct weir_bytes input);
bool fuzz_csv(struct weir_bytes input);
bool fuzz_jsonl(struct weir_bytes input);
