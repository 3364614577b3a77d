// Tracks which records each entry of a task's keyed state belongs to, so that a restore at another
// parallelism can send the entry to the task that will get those records.
//
// An operator may look state up under any key, so the entry's own key does not always tell. Each
// value is therefore followed by a tag that the operator does not see. Tags are left out in a job
// without checkpoints, and for an operator with WEIR_RECORD_KEYS.
#pragma once

#include "dataplane/graph/stage.h"

#include <string.h>

struct task;

// The tags' values are part of the checkpoint format.
typedef uint16_t owner_tag;
enum {
	OWNER_UNKNOWN,   // it has not been looked up for a record since tags were kept
	OWNER_SAME_KEY,  // the records whose key is the entry's
	OWNER_SEVERAL,   // records of more than one key group
	OWNER_GROUP_ZERO // and above: the records of key group (tag - OWNER_GROUP_ZERO)
};

// What a checkpoint records about a task's tags.
struct owner_summary {
	bool other_keys; // some entry was looked up under another key than its record's
	// Some entries of unknown owner were moved to a new parallelism by their own keys. That was
	// wrong if the operator turns out to use other keys.
	bool assumed;
};

struct owner_tracker {
	bool on;
	struct owner_summary summary;
	bool needs_single_keys; // its lookups cannot be matched to records otherwise
	uint32_t trial_calls;
	const struct weir_batch *input; // while the operator is given records
	bool input_has_one_key;
	uint32_t cursor; // into the input: where the last key was matched
};

static inline bool stage_tags_state(const struct weir_stage *stage) {
	return stage->info.op->state_size > 0 && stage->info.checkpoints &&
		(stage->traits & (WEIR_KEYED | WEIR_RECORD_KEYS)) == WEIR_KEYED;
}

// The size of a value as the state backends see it.
static inline uint32_t stage_value_size(const struct weir_stage *stage) {
	return stage->info.op->state_size + (stage_tags_state(stage) ? sizeof(owner_tag) : 0);
}

static inline owner_tag owner_of(const void *value, uint32_t state_size) {
	owner_tag tag = 0;
	memcpy(&tag, (const uint8_t *)value + state_size, sizeof(tag));
	return tag;
}

// Shortens the batch to what the operator may be given at once, and takes note of it until
// owner_end_input.
void owner_begin_input(struct owner_tracker *tracker, struct weir_batch *batch);

static inline void owner_end_input(struct owner_tracker *tracker) {
	tracker->input = NULL;
}

// As weir_state_lookup_for. `records` is NULL for weir_state_lookup.
int owner_lookup(
	struct task *task, const struct weir_batch *records, const struct weir_batch *keys,
	void **values);
