// Barrier alignment: a task's part in a checkpoint, one checkpoint at a time.
//
// A barrier is announced in a control frame, and every data frame carries the id of the last
// barrier before it. The task reads a frame only if that id is at most `readable`. So to align, it
// keeps `readable` below the new barrier until it has read up to the barrier on every channel.
//
// For an unaligned checkpoint the task takes its snapshot at once. It then adds to the snapshot a
// copy of each unread frame from before the barrier, as those frames arrive. This is called
// capturing.
#pragma once

#include "dataplane/runtime/reader.h"
#include "dataplane/runtime/snapshot.h"

// A barrier travels as an event of its channel's stream. These are the kinds of those events.
enum barrier_kind {
	BARRIER_CANCEL,
	BARRIER_ALIGNED,
	BARRIER_AUTO, // aligned until it has taken too long
	BARRIER_UNALIGNED,
	BARRIER_AT_LEAST_ONCE,
	BARRIER_KINDS,
};

enum barrier_phase {
	BARRIER_SETTLED,
	BARRIER_ALIGNING,
	BARRIER_FINISHING, // the snapshot is taken, and waits for frames or for the operator
};

struct barriers {
	uint32_t id; // of the newest barrier seen
	uint32_t readable;
	enum barrier_phase phase;
	enum barrier_kind kind;
	uint32_t unreached; // channels that have not been read up to the barrier
	uint32_t capturing; // channels on which frames from before the barrier are still to come
	bool awaits_operator;
	uint64_t switch_at; // from BARRIER_AUTO to BARRIER_UNALIGNED
	struct snapshot *snapshot;
};

// A barrier or a cancel has been seen, on a channel or from the coordinator.
void barrier_announce(struct task *task, uint32_t id, enum barrier_kind kind);
// Call this when the task has read from the channel, or a frame or status has arrived on it.
void barrier_check_channel(struct input_channel *channel);
// Call this for each frame that arrives on a channel that is being captured.
void barrier_capture(struct input_channel *channel, const struct frame *frame);
// Takes the snapshot as soon as that is possible, and hands it to the control thread once it is
// complete. Returns -1 if the operator fails.
int barrier_advance(struct task *task);
// Takes the operator's entries, which it may deliver after its `snapshot` callback has returned.
void barrier_operator_done(struct task *task, uint32_t id, struct buffer *entries);
// The time at which an aligned checkpoint in `auto` mode turns unaligned, or NEVER.
uint64_t barrier_deadline(const struct barriers *barriers);
// Implements transport_callbacks.frame_overtaken.
void barrier_frame_overtaken(struct send_stream *stream, const struct frame *frame);
// Checks the counts of channels against the channels themselves.
void barrier_audit(const struct task *task);
