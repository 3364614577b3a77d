// The reliable path between two workers. It delivers each item at least once, in any order;
// channels restore order and drop repeats. It reads no clock and calls no device but the port.
#pragma once

#include "dataplane/transport/frame.h"
#include "dataplane/transport/packet_protection.h"

struct transport;

enum link_phase {
	LINK_CONNECTING, // exchanging hellos
	LINK_PROBING,    // has a session; finding out whether full-size frames pass
	LINK_UP,
};

// Why a link is of no more use. The first one stands.
enum link_error {
	LINK_FINE,
	LINK_SILENT,
	LINK_RESTARTED, // another process or attempt answers; `detail` is its generation
	LINK_OUTDATED,  // the peer is at the later generation `detail`
	LINK_OTHER_JOB, // `detail` is the first job_part that differs
	LINK_NARROW,    // `detail` is the largest datagram that passes
	LINK_CLOSED,    // see `close frame`
};

// What hellos that could not be trusted suggest. Anyone can send those, so they end nothing.
enum link_hint {
	HINT_NONE,
	HINT_VERSION,
	HINT_KEY,
	HINT_NO_KEY,
	// These two pass by themselves when jobs or processes follow each other at one address.
	HINT_TAKEN,
	HINT_OTHER_JOB,
};

// Written by the worker, read by the control thread.
struct link_report {
	_Atomic enum link_phase phase;
	_Atomic enum link_error error; // released after `detail` and `close frame`
	uint32_t detail;
	struct wire_close close_frame;
	_Atomic enum link_hint hint;
	_Atomic uint8_t peer_version;
	atomic_bool close_delivered;         // one side's close frame has reached the other
	_Atomic struct wire_blocked blocked; // the peer's latest
	counter frames_sent;
	counter frames_resent;
	counter frames_received;
	counter silence; // since the peer was last heard, as of the last heartbeat or later
	counter waited;  // by tasks, for room on its channels
	counter round_trip;
	counter round_trip_min;
	counter drops[DROP_REASON_COUNT]; // these count in the transport's too
	counter window;                   // in 1/SHARE_UNIT of a frame
};

struct loss_recovery {
	struct list in_flight; // by packet number
	uint32_t frames;
	uint32_t window;        // frames; grows from a small start up to the peer's share
	uint32_t share;         // from the peer, in 1/SHARE_UNIT of a frame
	uint32_t dither;        // spreads the share's fraction over time
	uint64_t paced_until;   // for a share below one frame
	uint64_t last_frame_at; // to restart the window after a pause
	uint64_t largest_acked;
	uint64_t round_trip; // smoothed
	uint64_t deviation;
	uint64_t latest_round_trip;
	uint64_t loss_at;
	uint64_t asked_at; // the last packet that wants an ack
	uint32_t unanswered_pings;
	uint32_t reordering; // packets
	uint64_t last_lost;
};

struct mtu_probe {
	struct retransmittable item;
	uint32_t size;   // being tried; 0 when no search is on
	uint32_t passes; // the largest size known to
	uint32_t fails;  // the smallest size known to
	uint32_t repeats;
	uint64_t due;
};

struct handshake {
	struct wire_token nonce;
	struct wire_token partner;
	struct wire_token challenge;
	uint64_t due;
	uint64_t interval;
	uint64_t answer_budget_at;
};

struct link {
	struct transport *transport;
	struct transport *local; // the peer, if it is a worker of this node
	// A local link passes datagrams through a ring for each direction. Each ring has one
	// writer, so no worker ever waits for another, and the room that a writer sees cannot
	// shrink.
	struct rte_ring *inbox;
	struct rte_ring *outbox;
	struct list local_node;
	struct list busy_node;
	uint64_t deadline;
	struct port_route route;
	uint8_t peer_worker;

	struct list urgent; // frames to resend, and mail
	struct list ready;  // frames that have credit
	uint32_t waiting;   // in both
	struct list control_queue;
	uint64_t control_due;
	uint64_t next_packet;
	uint64_t last_sent_at;
	bool held_back; // the window stopped it last time
	bool ping_due;
	struct packet_protection outgoing;
	struct loss_recovery recovery;

	struct packet_protection incoming;
	struct wire_ack ack_window;
	uint32_t unacked;
	uint64_t last_heard_at;
	uint64_t window_limited_until; // 0 unless the peer counts among the transport's window
	                               // limited senders

	struct mtu_probe probe;
	struct handshake handshake;
	struct retransmittable close;
	struct link_report report;
};

// Takes the frame until on_frame_delivered. Urgent frames go before all others.
void link_send_frame(struct link *link, struct frame *frame, bool urgent);
// Sends a note's current content, in place of any older try. One that is not urgent waits a few
// microseconds for company.
void link_queue_control(struct link *link, struct retransmittable *control, bool urgent);

static inline void
retransmittable_init(struct retransmittable *item, enum retransmittable_kind kind) {
	*item = (struct retransmittable){.kind = kind};
	list_init(&item->node);
}

// ---- Supplied by the channels ----

// The frame, or a copy of it, has reached the peer. The link no longer refers to it.
void on_frame_delivered(struct frame *frame);
// Takes the frame, or returns false with the reason to drop it.
bool on_frame(struct link *link, struct frame *frame, enum drop_reason *reason);
// False if the note makes no sense. `packet` tells a stale note from a newer one.
bool on_credit(struct link *link, const struct wire_credit *credit, uint64_t packet);
bool on_status(struct link *link, const struct wire_status *status, uint64_t packet);
void write_credit(struct retransmittable *control, struct wire_credit *credit);
void write_status(struct retransmittable *control, struct wire_status *status);
