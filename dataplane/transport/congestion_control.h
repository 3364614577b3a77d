// Congestion control, which the receiver drives.
//
// Only a receiver sees all of an incast. So each queue keeps one budget of frames that may be in
// flight toward it, and gives its senders equal shares in its acks. A sender's congestion window
// starts small and grows up to its share.
//
// Loss alone does not show that the budget is too large, because a bad cable loses frames at any
// rate. So the receiver cuts the budget when loss rises above the usual rate, and takes the loss
// that remains after a cut as the new usual rate.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// ---- The receiver ----

struct congestion_budget {
	double frames;
	double frames_max;
	double ceiling;    // the budget that last caused loss; 0 before any did
	double step;       // the next increase beyond the ceiling
	double usual_loss; // the fraction of packets that is lost whatever the budget
	bool just_cut;
	uint32_t window_limited_senders;

	// The measurement under way.
	int64_t settling; // packets still to come that were sent under the previous budget
	int64_t expected;
	int64_t arrived;
	bool used; // some sender wanted more than its share
};

void budget_init(struct congestion_budget *budget, uint32_t queue_capacity);
// Counts a packet that has arrived. Its number is `advance` above the largest that its link had
// seen, or `advance` is 0 if a later packet came first.
void budget_count_packet(struct congestion_budget *budget, uint64_t advance, bool window_limited);
// A sender's share, in 1/SHARE_UNIT of a frame.
uint32_t budget_share(const struct congestion_budget *budget, bool window_limited);

// ---- The sender ----

struct congestion_window {
	uint32_t frames;
	uint32_t share;         // from the peer, in 1/SHARE_UNIT of a frame
	uint32_t dither;        // rounds the share up or down, so that its average is exact
	uint64_t paced_until;   // a share below one frame becomes a pause between frames
	uint64_t last_frame_at; // the window starts again after an idle time
};

void cwnd_init(struct congestion_window *window);
// How many more frames may be sent now.
uint32_t cwnd_room(struct congestion_window *window, uint32_t in_flight, uint64_t now);
void cwnd_frame_sent(struct congestion_window *window, uint64_t round_trip, uint64_t now);
void cwnd_frame_acked(struct congestion_window *window);
// Returns the window in effect, in 1/SHARE_UNIT of a frame.
uint64_t cwnd_set_share(struct congestion_window *window, uint32_t share);
void cwnd_restart(struct congestion_window *window);
