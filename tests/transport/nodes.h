// The nodes of weir-transport.h on the simulated network.
#pragma once

#include "dataplane/messages/incoming.h"
#include "dataplane/messages/outgoing.h"
#include "tests/transport/heap_regions.h"
#include "tests/transport/wire.h"

#define NODES 4

struct nodes {
	struct wire wire;
	struct env env;
	struct stream_node_config config; // what a node starts with; a test may change it
	struct stream_node *all[NODES];   // NULL while one is down
	uint64_t steps;
	uint8_t hosts[NODES]; // nodes with the same number above 0 share memory
	struct heap_regions regions;
	struct heap_access access[NODES];
	bool allows_garbage;
};

// Starts none yet. Each will have exactly the mbufs that a budget of `frames` promises.
struct nodes *nodes_new(uint64_t seed, uint32_t frames);
void nodes_free(struct nodes *nodes);
struct stream_node *nodes_start(struct nodes *nodes, uint32_t index);
// As when its process is killed: the peers are not told.
void nodes_kill(struct nodes *nodes, uint32_t index);

struct outgoing *
nodes_open(struct nodes *nodes, uint32_t from, uint32_t to, struct weir_bytes name);
// Lets every node receive and transmit, and moves the time on to the next thing that is due, by no
// more than `most`.
void nodes_step(struct nodes *nodes, uint64_t most);
void nodes_run(struct nodes *nodes, uint64_t duration);
// Fails the test unless the node has no streams, and has all its buffers and stream credit back.
void nodes_require_idle(struct nodes *nodes, const struct stream_node *node);
