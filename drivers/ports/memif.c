// Two nodes on one machine, over shared memory. The first node serves.
//
// When the peer goes, DPDK's interrupt thread unmaps the rings without a thought for the threads
// that poll them. So that thread is parked whenever the workers are let in, and runs only while
// they are shut out. As a live peer is never silent for long, silence is the cue to let it look.
// This also keeps a departed peer's last frames readable.
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "drivers/host/eal.h"
#include "drivers/ports/ethdev.h"
#include "drivers/ports/parking.h"
#include "drivers/ports/rendezvous.h"

#define RING_LOG2 9
#define BUFFER_ALIGNMENT 64

#define WATCH_PERIOD (50 * MILLISECOND)
#define SILENT_PERIODS 5
#define LOOK_TIME MILLISECOND
// Waiting for the peer, looks come at this share of the time waited, within limits.
#define WAIT_SHARE 32
#define WAIT_MIN MILLISECOND
#define WAIT_MAX (20 * MILLISECOND)
#define HANDSHAKE_TIME SECOND
// The driver's connect() blocks once this many calls are waiting for a stopped server.
#define CALLS_MAX 2

struct memif {
	struct ethdev ethdev;
	struct rendezvous place;
	bool server;
	bool connected;
	uint64_t due;
	uint64_t waiting_since;

	uint64_t called_generation;
	uint64_t called_at;
	uint32_t calls; // to that generation of the server, since the last connection

	uint64_t polls[NODE_WORKERS_MAX];
	uint64_t frames_received;
	uint32_t silent_periods;
};

// A ring joins a queue of one end to the same queue of the other.
static uint16_t pair_count(const struct host_request *request) {
	return min_u64(
		request->nodes[0].worker_count,
		request->nodes[request->node_count - 1].worker_count);
}

// A frame always fits one buffer: the driver corrupts those that it has to chain.
static uint32_t buffer_size(const struct host_request *request) {
	return RTE_ALIGN_CEIL(request->mtu + ETHERNET_HEADER_MAX, BUFFER_ALIGNMENT);
}

void memif_needs(const struct host_request *request, struct device_needs *needs) {
	needs->rx_frames = PORT_BURST;
	needs->tx_frames = ETHERNET_STAGED_MAX;
	needs->shared_size = (uint64_t)2 * pair_count(request) * buffer_size(request) << RING_LOG2;
}

// The driver's client calls once, as it starts, and does not tell when a call has failed.
static void call_server(struct memif *memif, uint64_t now) {
	const uint16_t port_id = memif->ethdev.port_id;
	const uint64_t generation = rendezvous_generation(&memif->place);
	if (generation != memif->called_generation)
		memif->calls = 0;
	if (generation == 0 || memif->calls == CALLS_MAX ||
	    (memif->calls > 0 && now < memif->called_at + HANDSHAKE_TIME) || !parking_hold(0))
		return;
	if (!ethdev_link_is_up(&memif->ethdev)) {
		if (memif->called_at != 0)
			rte_eth_dev_stop(port_id);
		const bool called = rte_eth_dev_start(port_id) == 0;
		memif->called_generation = generation;
		memif->called_at = called ? now : 0;
		memif->calls += called;
	}
	parking_release();
}

// Leaves the interrupt thread parked if the link is up after `delay`.
static bool hold_link(struct memif *memif, uint64_t delay) {
	if (parking_hold(delay) && ethdev_link_is_up(&memif->ethdev))
		return true;
	parking_release();
	return false;
}

static void await_peer(struct memif *memif, uint64_t now) {
	if (!ethdev_link_is_up(&memif->ethdev)) {
		if (!memif->server)
			call_server(memif, now);
		return;
	}
	if (!hold_link(memif, 0))
		return;
	memif->connected = true;
	memif->calls = 0;
	ethdev_plug(&memif->ethdev, true);
	log_line(LOG_DETAIL, "memif is connected");
}

// Only periods in which every ring was found empty count, so that no unread frame is lost.
static bool peer_is_silent(struct memif *memif) {
	uint64_t received = 0;
	bool all_polled = true;
	for (uint16_t i = 0; i < memif->ethdev.pair_count; i++) {
		struct ethdev_pair *pair = &memif->ethdev.pairs[i];
		ethdev_lock(pair);
		received += pair->frames_received;
		all_polled &= pair->polls != memif->polls[i];
		memif->polls[i] = pair->polls;
		rte_spinlock_unlock(&pair->lock);
	}
	memif->silent_periods =
		received != memif->frames_received ? 0 : memif->silent_periods + all_polled;
	memif->frames_received = received;
	return memif->silent_periods >= SILENT_PERIODS;
}

static void look_for_hangup(struct memif *memif, uint64_t now) {
	struct ethdev *ethdev = &memif->ethdev;
	// Holding the locks, unlike unplugging, loses no frame if the peer is there after all.
	for (uint16_t i = 0; i < ethdev->pair_count; i++)
		ethdev_lock(&ethdev->pairs[i]);
	parking_release();
	memif->connected = hold_link(memif, LOOK_TIME);
	for (uint16_t i = 0; i < ethdev->pair_count; i++) {
		ethdev->pairs[i].plugged = memif->connected;
		rte_spinlock_unlock(&ethdev->pairs[i].lock);
	}
	memif->silent_periods = 0;
	memif->waiting_since = now;
	if (!memif->connected)
		log_line(LOG_DETAIL, "the memif peer has gone");
}

static uint64_t maintain(struct device *device, uint64_t now) {
	struct memif *memif = (struct memif *)device;
	if (now < memif->due)
		return memif->due;
	if (memif->due == 0)
		memif->waiting_since = now;
	if (memif->connected && peer_is_silent(memif))
		look_for_hangup(memif, now);
	if (!memif->connected)
		await_peer(memif, now);
	const uint64_t waited = now - max_u64(memif->waiting_since, memif->called_at);
	memif->due = now +
		(memif->connected ? WATCH_PERIOD
	                          : clamp_u64(waited / WAIT_SHARE, WAIT_MIN, WAIT_MAX));
	return memif->due;
}

static const char *trouble(struct device *device, uint32_t peer) {
	(void)peer;
	return ((struct memif *)device)->connected
		? NULL
		: "nothing is at the other end of memif: both nodes must run the same job, on one "
		  "machine, as one user";
}

static void close_memif(struct device *device) {
	struct memif *memif = (struct memif *)device;
	struct rendezvous place = memif->place;
	// For good: the driver frees its listener but leaves it registered with the thread.
	parking_hold(0);
	ethdev_close(&memif->ethdev);
	rendezvous_leave(&place);
}

static int
open_memif(struct memif *memif, const struct device_setup *setup, struct weir_error *error) {
	const struct host_request *request = setup->request;
	memif->server = request->self == 0;
	if (rendezvous_claim(&memif->place, request->job_identity, memif->server, error) != 0)
		return -1;
	if (buffer_size(request) > UINT16_MAX)
		return weir_reject(error, "network.mtu is too large for memif");
	// The id keeps apart ends that disagree on the number of rings, which the driver would not.
	char arguments[256];
	snprintf(
		arguments, sizeof(arguments),
		"net_memif,role=%s,id=%u,socket=%s,socket-abstract=no,bsize=%u,rsize=%u",
		memif->server ? "server" : "client", pair_count(request), memif->place.socket,
		buffer_size(request), RING_LOG2);
	const struct ethdev_options options = {
		.arguments = arguments,
		.pairs = pair_count(request),
		.capacity = 1 << RING_LOG2,
		.guarded = true,
		.point_to_point = true,
		.any_mtu = true,
	};
	// A client that is already waiting must not be answered before the queues exist.
	if (!parking_hold(0))
		return weir_fail(error, "DPDK's interrupt thread does not respond");
	if (ethdev_open(&memif->ethdev, setup, &options, error) != 0)
		return -1;
	const int code = memif->server ? rte_eth_dev_start(memif->ethdev.port_id) : 0;
	if (code != 0)
		return eal_fail(error, code, "cannot start memif");
	parking_release();
	return 0;
}

struct device *memif_open(const struct device_setup *setup, struct weir_error *error) {
	static const struct device_ops ops = {maintain, trouble, close_memif};
	struct memif *memif = (struct memif *)ethdev_new(sizeof(*memif), &ops, error);
	if (memif == NULL)
		return NULL;
	if (open_memif(memif, setup, error) == 0)
		return &memif->ethdev.device;
	close_memif(&memif->ethdev.device);
	return NULL;
}
