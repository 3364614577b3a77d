// Transports joined by a simulated network, on virtual time and from one seed, with the smallest
// application that exercises them: each flow sends numbered frames on a few streams, and checks
// what arrives.
#pragma once

#include "dataplane/base/units.h"
#include "dataplane/transport/transport.h"

#define TEST_NODES 3
#define TEST_QUEUES 2 // on each node
#define TEST_ENDS (TEST_NODES * TEST_QUEUES)
#define FLOWS_MAX 6
#define FLOW_STREAMS 3

// Chances are from 0 to 1. They may be changed while the network runs.
struct faults {
	double loss;
	double duplicate;
	double corrupt;
	uint64_t delay;
	uint64_t jitter;   // packets overtake each other within this
	uint32_t size_max; // larger datagrams are dropped; 0 for no limit
};

// One queue of one node.
struct end {
	struct transport transport;
	struct port_queue port;
	struct network *network;
	struct list arriving;
	bool dead;
};

struct stream_reader {
	struct receive_stream stream;
	uint32_t frames_read;
	uint32_t overtaken; // frames that the latest event passed, as the sender was told
	bool stalled;
};

// FLOW_STREAMS streams between two ends, in one send pool and one credit pool.
struct flow {
	struct send_pool pool;
	struct credit_pool credits;
	struct debloater debloater;
	struct stream_reader readers[FLOW_STREAMS];
	uint32_t frames_written[FLOW_STREAMS];
	uint32_t frames_wanted; // on each stream, which is then finished
	uint64_t read_time;     // for each frame
	uint64_t busy_until;
	bool finished;
};

struct network {
	struct faults faults;
	uint64_t now;
	uint64_t random_state;
	uint64_t seed;
	struct rte_mempool *mempool;
	struct end ends[TEST_ENDS];
	struct transport *transports[TEST_ENDS];
	struct flow flows[FLOWS_MAX];
	uint32_t flow_count;
};

struct network *network_new(uint64_t seed, bool keyed);
// Fails the test unless every mbuf is back in the mempool.
void network_free(struct network *network);
uint64_t network_random(struct network *network, uint64_t below);

struct link *network_link(struct network *network, uint32_t from, uint32_t to);
struct flow *network_add_flow(
	struct network *network, uint32_t from, uint32_t to, uint32_t frames,
	uint64_t debloat_target);
// Runs for this long, or until every flow has been read to its end. Returns whether they have.
bool network_run(struct network *network, uint64_t duration);
