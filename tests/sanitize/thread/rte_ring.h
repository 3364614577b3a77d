// Wraps DPDK's header. It states in C11's terms the orderings that the ring leaves to the hardware,
// so that ThreadSanitizer can see them.
#pragma once
#pragma GCC system_header

#include <rte_pause.h>

// A producer waits for the one before it with a relaxed load, and then releases the slots of both.
// x86 and Armv8 make that cumulative; C11 does not.
#define rte_wait_until_equal_32(at, value, order) \
	rte_wait_until_equal_32(at, value, __ATOMIC_ACQUIRE)
#include_next <rte_ring.h>
#undef rte_wait_until_equal_32

// DPDK reads the tails as volatile. They stay unordered here.
static inline unsigned relaxed_ring_count(const struct rte_ring *ring) {
	const uint32_t produced = __atomic_load_n(&ring->prod.tail, __ATOMIC_RELAXED);
	const uint32_t consumed = __atomic_load_n(&ring->cons.tail, __ATOMIC_RELAXED);
	return RTE_MIN((produced - consumed) & ring->mask, ring->capacity);
}

#define rte_ring_free_count(ring) ((ring)->capacity - relaxed_ring_count(ring))

// A relaxed-tail ring stores its tail as 64 bits, of which the reader loads the upper half.
// ThreadSanitizer pairs a release only with an acquire of the same address, so it gets the plain
// ring for several producers.
#undef RING_F_MP_RTS_ENQ
#define RING_F_MP_RTS_ENQ 0
