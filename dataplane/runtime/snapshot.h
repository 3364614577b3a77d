// What a task contributes to a checkpoint. The worker fills it in and posts it to the control
// thread, which owns it from then on.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/base/mpsc_queue.h"
#include "dataplane/runtime/state_owner.h"
#include "dataplane/state/backend.h"

enum decline {
	DECLINE_NONE,
	DECLINE_SUBSUMED,  // by a newer barrier
	DECLINE_CANCELLED, // by an upstream task or the coordinator
	DECLINE_BUSY,      // the previous snapshot of the keyed state is still being written
	DECLINE_NO_MEMORY,
};

// The order of the sections is part of the checkpoint format.
enum section {
	SECTION_TOTALS,       // a task_totals
	SECTION_ENTRIES,      // each an entry_header and its bytes
	SECTION_DESCRIPTION,  // of the task's output
	SECTION_DESCRIPTIONS, // of its inputs: a 32-bit number for each channel, then entries
	SECTION_INPUTS,       // in-flight data that had reached the task
	SECTION_OUTPUTS,      // in-flight data that its barrier overtook
	SECTION_COUNT,
};

struct entry_header {
	uint32_t id;
	uint32_t size;
};

struct task_totals {
	uint64_t records_in;
	uint64_t records_out;
	uint64_t tallies[WEIR_TALLIES];
};

struct snapshot_timing {
	uint64_t first_seen; // when the first barrier arrived, on the worker's clock
	uint64_t alignment;
	uint64_t sync;
	uint64_t taken_at;
	uint64_t operator_time;  // after `taken_at`, for an operator that saves on its own thread
	uint64_t buffered_bytes; // that waited behind the barrier during alignment
	uint32_t last_channel;   // whose barrier came last
	bool unaligned;
};

struct snapshot {
	struct mpsc_node queue_node;
	struct task *task;
	uint32_t checkpoint;
	enum decline decline; // if set, there is no content
	struct buffer sections[SECTION_COUNT];
	struct state_snapshot *state; // NULL for a task without keyed state
	struct owner_summary owners;
	struct snapshot_timing timing;
};

// Lets the task take its next snapshot of keyed state.
void snapshot_release_state(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

void entry_append(struct buffer *entries, struct weir_entry entry);
// False at the end, or if `entries` is cut short.
bool entry_take(struct weir_bytes *entries, struct weir_entry *entry);
