// A tester on a port that the test plays.
#include "control/lab/raw/tester.h"
#include "drivers/os/clock.h"

#include <criterion/criterion.h>
#include <rte_mbuf.h>

#define STAMPED (UINT64_C(1) << 30) // an mbuf flag that DPDK leaves free
#define TICK 8                      // nanoseconds
#define NIC_NOW 1000000000

// The extra reference keeps the tester from freeing it.
static struct {
	struct rte_mbuf mbuf;
	struct raw_header header;
} arrival;

static uint16_t give_arrival(struct port_queue *port, struct rte_mbuf **frames, uint64_t now) {
	(void)port, (void)now;
	frames[0] = &arrival.mbuf;
	return 1;
}

static uint64_t flush_nothing(struct port_queue *port, uint64_t now) {
	(void)port, (void)now;
	return NEVER;
}

static int read_nic_clock(uint16_t port, uint64_t *ticks) {
	(void)port;
	*ticks = NIC_NOW;
	return 0;
}

// Lets the answer to a frame arrive that left 10 s ago. Returns by how much the tester's figure is
// below the time that has passed.
static uint64_t time_saved(uint64_t flags, uint64_t stamp, uint64_t *nic_stamps) {
	static const struct port_ops ops = {give_arrival, .flush = flush_nothing};
	static struct raw_stream stream;
	struct tester tester = {
		&(struct port_queue){&ops}, .stream_count = 1, .streams = &stream,
		.rx_clock =
			{read_nic_clock, 0, offsetof(struct rte_mbuf, dynfield1[1]), STAMPED, TICK},
		.order.trial = 7};
	arrival.mbuf = (struct rte_mbuf){
		.buf_addr = &arrival.header,
		.refcnt = 2,
		.nb_segs = 1,
		.ol_flags = flags,
		.data_len = sizeof(arrival.header)};
	memcpy(&arrival.mbuf.dynfield1[1], &stamp, sizeof(stamp));
	const uint64_t left_at = clock_now() - 10 * SECOND;
	arrival.header = (struct raw_header){7, 0, RAW_TIMED_HEADER, 0, left_at / RAW_TIME_UNIT};
	tester_step(&tester, 1);
	const uint64_t most = clock_now() - left_at + RAW_TIME_UNIT;
	const counter *counts = tester.counters.counts;
	cr_assert(counts[RAW_TIMED_FRAMES] == 1 && counts[RAW_RECEIVED] == 0);
	*nic_stamps = counts[RAW_NIC_STAMPS];
	cr_assert_geq(counts[RAW_DELAY], 10 * SECOND - *nic_stamps * (NIC_NOW - stamp) * TICK);
	return most - counts[RAW_DELAY];
}

Test(tester, takes_the_wait_in_the_nic_off_a_round_trip) {
	const uint64_t wait = 90 * MILLISECOND;
	uint64_t stamps = 0;
	cr_assert_geq(time_saved(STAMPED, NIC_NOW - wait / TICK, &stamps), wait);
	cr_assert_eq(stamps, 1);
	// No stamp, one from the future, and one that is too old to be of this clock.
	time_saved(0, NIC_NOW - wait / TICK, &stamps);
	cr_assert_eq(stamps, 0);
	time_saved(STAMPED, NIC_NOW + 5, &stamps);
	cr_assert_eq(stamps, 0);
	time_saved(STAMPED, 5, &stamps);
	cr_assert_eq(stamps, 0);
}
