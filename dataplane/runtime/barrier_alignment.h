// A task's part in a checkpoint, one checkpoint at a time.
//
// A barrier is announced out of band, and every frame behind it carries its id. A frame is read
// only when its id is `readable`, which is all that alignment amounts to. An unaligned checkpoint
// snapshots at once and copies the frames before the cuts as they arrive.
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
	uint32_t id; // the newest seen
	uint32_t readable;
	enum barrier_phase phase;
	enum barrier_kind kind;
	uint32_t unreached; // channels, while aligning
	uint32_t capturing; // channels, while finishing
	bool awaits_operator;
	uint64_t switch_at; // from BARRIER_AUTO to BARRIER_UNALIGNED
	struct snapshot *snapshot;
};

// A barrier or a cancel has been seen, on a channel or from the coordinator.
void barrier_announce(struct task *task, uint32_t id, enum barrier_kind kind);
// The task's place in the channel, or what is known of the channel, has changed.
void barrier_check_channel(struct input_channel *channel);
void barrier_capture(struct input_channel *channel, const struct frame *frame);
// Takes the snapshot and posts it, as soon as each can be done. Returns -1 if the operator fails.
int barrier_advance(struct task *task);
// Takes the operator's entries, which it may deliver after its `snapshot` callback has returned.
void barrier_operator_done(struct task *task, uint32_t id, struct buffer *entries);
// When barrier_advance has something to do unprompted.
uint64_t barrier_deadline(const struct barriers *barriers);
// As the transport's callback of this name.
void barrier_frame_overtaken(struct send_stream *stream, const struct frame *frame);
// Checks the counts of channels against the channels themselves.
void barrier_audit(const struct task *task);
