// Ports joined by a simulated network, on virtual time and from one seed.
#pragma once

#include "dataplane/base/list.h"
#include "dataplane/base/units.h"
#include "dataplane/transport/port.h"

#include <criterion/criterion.h>

#define WIRE_PORTS 6
#define DATAGRAM_MAX 1472
#define TICK (10 * MICROSECOND)

// Criterion reports each assertion to its runner, which is too slow for these.
#define REQUIRE(wire, condition) \
	do { \
		if (!(condition)) \
			cr_assert_fail("seed %lu: %s", (wire)->seed, #condition); \
	} while (0)

// Chances are from 0 to 1. They may be changed while the network runs.
struct faults {
	double loss;
	double duplicate;
	double corrupt;
	uint64_t delay;
	uint64_t jitter;   // packets overtake each other within this
	uint32_t size_max; // larger datagrams are dropped; 0 for no limit
};

// Port N has the IP address N + 1, and a datagram goes to the port with its route's address.
struct wire_port {
	struct port_queue queue;
	struct wire *wire;
	struct rte_mempool *mempool;
	struct rte_mempool *run_pool;
	struct list arriving;
	uint64_t byte_time; // on the path to it, which has a queue without a limit; may be 0
	uint64_t busy_until;
};

struct wire {
	struct faults faults;
	uint64_t now;
	uint64_t random_state;
	uint64_t seed;
	struct wire_port ports[WIRE_PORTS];
};

// Each port gets a mempool of this size.
void wire_init(struct wire *wire, uint64_t seed, uint32_t mbufs);
// Fails the test unless every mbuf is back in its mempool.
void wire_free(struct wire *wire);
uint64_t wire_random(struct wire *wire, uint64_t below);
bool wire_happens(struct wire *wire, double chance);
void wire_draw_faults(struct wire *wire);
// When the next datagram reaches the port; NEVER if none is on its way.
uint64_t wire_next_arrival(const struct wire_port *port);
void wire_drop_arriving(struct wire_port *port);
