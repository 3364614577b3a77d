// A link is the reliable path between two queues, which all their streams share. It delivers each
// frame at least once, in any order. The streams restore the order and drop the repeats.
#pragma once

#include "dataplane/base/id_table.h"
#include "dataplane/transport/ack_window.h"
#include "dataplane/transport/congestion_control.h"
#include "dataplane/transport/frame.h"
#include "dataplane/transport/pacing.h"
#include "dataplane/transport/packet_protection.h"
#include "dataplane/transport/shared_memory.h"

struct transport;

enum link_phase {
	LINK_CONNECTING, // exchanging hellos
	LINK_PROBING,    // has a session; finding out what size of frames passes
	LINK_UP,
};

// Why a link is of no more use. Only the first error is kept.
enum link_error {
	LINK_FINE,
	LINK_SILENT,
	LINK_RESTARTED,      // the peer has started again; `detail` is its new incarnation
	LINK_OUTDATED,       // the peer is at a later incarnation, `detail`
	LINK_OTHER_IDENTITY, // `detail` is the first part that differs
	LINK_NARROW,  // the path drops a size that must pass; `detail` is the largest that does
	LINK_CLOSED,  // see `close_frame`
	LINK_CORRUPT, // its shared memory holds what the protocol does not allow
};

// What hellos suggest about a link that does not come up. A hint is not an error, since anyone can
// send such a hello, or since the cause may pass.
enum link_hint {
	HINT_NONE,
	HINT_VERSION,
	HINT_KEY,
	HINT_NO_KEY,
	HINT_REFUSED, // the peer takes no more links
	// These two are normal while one process follows another at the peer's address.
	HINT_TAKEN,
	HINT_OTHER_APPLICATION,
};

// The transport's thread writes it, and any thread may read it.
struct link_report {
	_Atomic enum link_phase phase;
	_Atomic enum link_error error; // released after `detail` and `close_frame`
	uint32_t detail;
	struct wire_close close_frame;
	_Atomic enum link_hint hint;
	_Atomic uint8_t peer_version;
	atomic_bool close_delivered; // in either direction
	atomic_bool shared_memory;   // it sends through that
	counter stall_notice;        // the latest from the peer's transport_keep_alive
	counter datagram_max;        // as in the link
	counter frames_sent;
	counter frames_resent;
	counter frames_received;
	counter silence;      // time since the peer was last heard, updated at each heartbeat
	counter waited;       // time that senders have waited for room on its streams
	counter path_limited; // time for which frames have waited; see enum link_hold
	counter rate_limited;
	counter round_trip;
	counter round_trip_min;
	counter drops[DROP_REASON_COUNT]; // these count in the transport's too
	counter window;                   // in 1/SHARE_UNIT of a frame
};

struct loss_recovery {
	struct list in_flight;   // retransmittables, by packet number
	uint32_t frames;         // the data frames among them
	uint32_t control_frames; // the others
	uint64_t largest_acked;
	uint64_t runs_end;   // no packet from this number on is part of a run
	uint64_t round_trip; // smoothed
	uint64_t deviation;
	uint64_t latest_round_trip;
	uint64_t sample_max; // the most that a sample counts for in the smoothed round trip
	uint64_t bounded_at; // when that was set
	uint64_t loss_at;    // when the oldest packet in flight will count as lost
	uint64_t asked_at;   // when it last sent a packet that wants an ack
	uint32_t unanswered_pings;
	uint32_t reordering; // how many later packets may be acknowledged before one is lost
};

struct mtu_probe {
	struct retransmittable item;
	uint32_t limit;  // the smaller of the two ends' largest datagrams
	uint32_t size;   // being tried; 0 when no search is on
	uint32_t tries;  // after this many losses, that size counts as dropped
	uint32_t passes; // the largest size that is known to pass
	uint32_t fails;  // the smallest size that counts as dropped
	bool confirmed;  // `fails` was lost too often for that to be chance
	uint32_t repeats;
	uint64_t due; // for the next try, or the next search
};

// See source_ports.c.
struct source_ports {
	uint16_t udp[WIRE_SOURCE_PORTS_MAX]; // as port_route.source_udp
	uint8_t count;
	uint8_t current;
	uint32_t sent; // bytes, since it became the current one
};

struct handshake {
	struct wire_token nonce;
	struct wire_token partner;
	struct wire_token challenge;
	uint64_t due; // NEVER while it only answers
	uint64_t interval;
	uint64_t answer_budget_at;
};

// The streams that this end sends.
struct link_outbound {
	struct id_table streams;
	struct list unopened; // streams that wait for the peer's permission
	uint64_t opened;      // how many, ever
	uint32_t starters_used;
	struct wire_link_credit credit; // the latest known
	uint64_t credit_packet;         // in which that came
};

// The most streams that a peer may have permission for and not have opened yet.
#define OPEN_WINDOW 512

// The streams that this end receives.
struct link_inbound {
	struct id_table streams;
	struct list released;  // streams whose last credit has not been acknowledged yet
	uint64_t opened;       // how many, ever
	uint64_t opened_below; // all streams with lower numbers have been opened
	// Which of the next ones have been opened: stream N is bit N % OPEN_WINDOW.
	uint64_t opened_map[OPEN_WINDOW / 64];
	uint32_t starters_used;
	struct wire_link_credit credit;
	struct retransmittable credit_item;
	struct list short_node; // listed while the link has less credit than it should
};

// See shared_link.h.
struct link_shared {
	struct shared_sender *offered; // until the peer has accepted it, or has taken too long
	struct shared_sender *sender;
	struct shared_receiver *receiver;
	uint64_t negotiate_until; // 0 once both directions are settled
	uint64_t control_due;     // for the control queue, which then does not use the port
	struct list node;
};

struct link {
	struct transport *transport;
	void *owner; // the application's
	struct id_entry by_peer;
	struct id_entry by_session; // once it has one
	uint32_t datagram_max;      // for new frames; it follows the path
	uint32_t payload_max;       // of such a frame
	bool has_shrunk;            // so older frames may be larger than that
	struct list busy_node;
	uint64_t deadline;
	struct port_route route;
	uint8_t peer_queue;

	// A link within a node passes mbufs through a ring for each direction. Each ring has one
	// writer, so no thread ever waits for another, and the room that a writer sees cannot
	// shrink.
	struct transport *local; // the peer; NULL for a link to another node
	struct rte_ring *inbox;
	struct rte_ring *outbox;
	struct list local_node;

	// Sending.
	struct list urgent; // frames to resend, and those of urgent streams
	struct list ready;  // other frames that have credit
	uint32_t waiting;   // packets in both
	struct list control_queue;
	uint64_t control_due;
	uint64_t next_packet;
	uint64_t last_sent_at;
	bool held_back; // the congestion window stopped it last time
	bool ping_due;
	struct packet_protection outgoing;
	struct loss_recovery recovery;
	struct congestion_window window;
	struct pacer pacer;

	// Receiving.
	struct packet_protection incoming;
	struct ack_window ack_window;
	uint32_t unacked;
	uint32_t unacked_credits;
	uint32_t ack_every; // frames
	// How long an ack, or a control frame that is not urgent, waits for others to share its
	// packet.
	uint64_t ack_delay;
	// From the peer's latest ack.
	uint64_t peer_round_trip;
	bool peer_on_long_path;
	uint64_t last_heard_at;
	// The peer wants a larger share until this time. 0 if it does not want one.
	uint64_t window_limited_until;

	struct link_shared shared;
	struct link_outbound outbound;
	struct link_inbound inbound;
	struct source_ports source_ports;
	struct mtu_probe probe;
	struct handshake handshake;
	struct retransmittable close;
	struct link_report report;
};

// Whether the link's incoming frames are read where another core has written them.
static inline bool link_is_written_by_another_core(const struct link *link) {
	return link->shared.receiver != NULL ||
		(link->local != NULL && link->local != link->transport);
}
