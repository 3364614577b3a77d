#include "dataplane/runtime/state_owner.h"

#include "dataplane/base/units.h"
#include "dataplane/record/key.h"
#include "dataplane/runtime/state.h"

// For this many calls at the start, the operator is given records of only one key at a time. This
// shows whether it looks up other keys than its records' own, while it is still certain which
// records a lookup is for.
#define TRIAL_CALLS 1024

static bool keys_equal(struct weir_record a, struct weir_record b) {
	return bytes_equal(
		(struct weir_bytes){a.key, a.key_size}, (struct weir_bytes){b.key, b.key_size});
}

void owner_begin_input(struct owner_tracker *tracker, struct weir_batch *batch) {
	tracker->input = batch;
	tracker->cursor = 0;
	tracker->input_has_one_key =
		tracker->needs_single_keys || tracker->trial_calls < TRIAL_CALLS;
	if (!tracker->input_has_one_key)
		return;
	tracker->trial_calls++;
	uint32_t count = 1;
	while (count < batch->count &&
	       keys_equal(weir_batch_at(batch, 0), weir_batch_at(batch, count)))
		count++;
	batch->count = count;
}

// Whether the key is one of the input's, at the very same address.
static bool is_in_input(struct owner_tracker *tracker, struct weir_record wanted) {
	const struct weir_batch *input = tracker->input;
	for (uint32_t tries = 0; tries < input->count; tries++) {
		const struct weir_record record = weir_batch_at(input, tracker->cursor);
		tracker->cursor = tracker->cursor + 1 < input->count ? tracker->cursor + 1 : 0;
		if (record.key == wanted.key && record.key_size == wanted.key_size)
			return true;
	}
	return false;
}

static bool all_in_input(struct owner_tracker *tracker, const struct weir_batch *keys) {
	const struct weir_batch *input = tracker->input;
	if (keys->records == input->records && keys->packed == input->packed &&
	    keys->key_size == input->key_size && keys->record_size == input->record_size)
		return true;
	for (uint32_t i = 0; i < min_u64(keys->count, WEIR_STATE_BATCH); i++)
		if (!is_in_input(tracker, weir_batch_at(keys, i)))
			return false;
	return true;
}

static void claim(void *value, uint32_t state_size, owner_tag owner) {
	const owner_tag before = owner_of(value, state_size);
	const owner_tag after = before == OWNER_UNKNOWN || before == owner ? owner : OWNER_SEVERAL;
	memcpy((uint8_t *)value + state_size, &after, sizeof(after));
}

static owner_tag tag_for(struct weir_record record, struct weir_record key) {
	return keys_equal(record, key) ? OWNER_SAME_KEY
				       : OWNER_GROUP_ZERO + key_group(record.key, record.key_size);
}

int owner_lookup(
	struct task *task, const struct weir_batch *records, const struct weir_batch *keys,
	void **values) {
	struct owner_tracker *tracker = &task->owners;
	const uint32_t state_size = task->handle.op->state_size;
	if (records == NULL && tracker->input == NULL) // as in a timer: there is no record
		return task_state_lookup(task, keys, values);
	const bool own_keys = records == NULL && all_in_input(tracker, keys);
	if (!own_keys && records == NULL) {
		tracker->needs_single_keys = true;
		if (!tracker->input_has_one_key)
			return 0;
	}

	const int ready = task_state_lookup(task, keys, values);
	for (int i = 0; own_keys && i < ready; i++)
		claim(values[i], state_size, OWNER_SAME_KEY);
	for (int i = 0; !own_keys && i < ready; i++) {
		const owner_tag owner =
			tag_for(records != NULL ? weir_batch_at(records, i)
		                                : weir_batch_at(tracker->input, 0),
		                weir_batch_at(keys, i));
		tracker->summary.other_keys |= owner != OWNER_SAME_KEY;
		claim(values[i], state_size, owner);
	}
	if (tracker->summary.assumed && tracker->summary.other_keys)
		return weir_reject(
			&task->handle.error,
			"the operator keeps state under other keys than its records', and that "
			"state was moved to a new parallelism from a checkpoint that does not say "
			"which records it belongs to; start from that checkpoint again, with the "
			"parallelism that it had");
	return ready;
}
