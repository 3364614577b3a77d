#include "dataplane/operators/totals.h"

#include "dataplane/base/error.h"
#include "dataplane/format/inputs.h"
#include "dataplane/format/text.h"

#include <stdlib.h>

enum { EMIT_BATCH = 256 };

struct totals {
	struct inputs inputs;
	bool described;
	uint64_t cursor;

	// The totals being emitted.
	struct weir_record records[EMIT_BATCH];
	void *states[EMIT_BATCH];
	uint64_t cursors[EMIT_BATCH];
	char texts[EMIT_BATCH][DECIMAL_TEXT_MAX];
};

int totals_prepare(struct weir_stage *stage, struct weir_error *error) {
	if (text_trim(text_of(weir_option_text(stage, "as"))).size == 0)
		return weir_reject_option(stage, "as", error, "'as' must name the result's column");
	return 0;
}

int totals_open(struct weir_task *task) {
	struct totals *totals = calloc(1, sizeof(*totals));
	if (totals == NULL)
		return error_no_memory(weir_task_error(task));
	totals->inputs.keys_only = true;
	weir_task_set_data(task, totals);
	return 0;
}

void totals_close(struct weir_task *task) {
	struct totals *totals = weir_task_data(task);
	if (totals != NULL)
		inputs_free(&totals->inputs);
	free(totals);
}

int totals_describe(struct weir_task *task, uint32_t input, struct weir_bytes description) {
	struct totals *totals = weir_task_data(task);
	if (description_decode(description).content == CONTENT_BYTES) {
		return weir_reject(
			weir_task_error(task), "input of format 'bytes' has no rows to total");
	}
	return inputs_describe(&totals->inputs, task, input, description);
}

int totals_process(struct weir_task *task, const struct weir_batch *batch, totals_add *add) {
	struct totals *totals = weir_task_data(task);
	if (inputs_admit(&totals->inputs, task) < 0)
		return -1;
	uint32_t done = 0;
	while (done < batch->count) {
		void *states[WEIR_STATE_BATCH];
		struct weir_batch rest = weir_batch_slice(batch, done, batch->count - done);
		int ready = weir_state_lookup(task, &rest, states);
		if (ready == 0)
			break;
		rest.count = ready;
		if (ready < 0 || add(task, &rest, states) < 0)
			return -1;
		done += ready;
	}
	return done;
}

static int describe_output(struct weir_task *task, struct totals *totals) {
	struct description output = description_decode(buffer_bytes(&totals->inputs.bytes));
	output.content = CONTENT_PAIRS;
	output.value_name = text_of(weir_option_text(weir_task_info(task)->stage, "as"));
	struct buffer bytes = {0};
	description_encode(&output, &bytes);
	int result = bytes.failed ? error_no_memory(weir_task_error(task))
				  : weir_describe(task, buffer_bytes(&bytes));
	buffer_free(&bytes);
	totals->described = true;
	return result;
}

// Looks at EMIT_BATCH keys at most and lists those still to emit. False once it has seen the last.
static bool gather(struct weir_task *task, const struct totals_kind *kind, uint32_t *count) {
	struct totals *totals = weir_task_data(task);
	for (uint32_t seen = 0; seen < EMIT_BATCH; seen++) {
		struct weir_state_item item;
		struct decimal total;
		totals->cursors[*count] = totals->cursor;
		enum weir_walk walk = weir_state_next(task, &totals->cursor, &item);
		if (walk != WEIR_WALK_ITEM)
			return walk != WEIR_WALK_END;
		if (!kind->read(item.value, &total))
			continue;
		char *text = totals->texts[*count];
		totals->states[*count] = item.value;
		totals->records[(*count)++] = (struct weir_record){
			item.key.data, (const uint8_t *)text, item.key.size,
			decimal_format(&total, text)};
	}
	return true;
}

enum weir_step totals_produce(struct weir_task *task, const struct totals_kind *kind) {
	struct totals *totals = weir_task_data(task);
	struct weir_batch batch = {.records = totals->records};
	bool more = gather(task, kind, &batch.count);
	// A task that has heard nothing cannot know the key's name, and leaves it to the others.
	bool has_news = totals->inputs.known || batch.count > 0;
	if (!totals->described && has_news && describe_output(task, totals) < 0)
		return WEIR_STEP_FAILED;
	int taken = batch.count > 0 ? weir_emit(task, &batch) : 0;
	if (taken < 0)
		return WEIR_STEP_FAILED;
	for (int i = 0; i < taken; i++)
		kind->mark_emitted(totals->states[i]);
	if ((uint32_t)taken < batch.count) {
		totals->cursor = totals->cursors[taken];
		return WEIR_STEP_MORE;
	}
	return more ? WEIR_STEP_MORE : WEIR_STEP_DONE;
}
