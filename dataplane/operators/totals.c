#include "dataplane/operators/totals.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "dataplane/graph/stage.h"
#include "dataplane/operators/results.h"
#include "dataplane/operators/tumbler.h"

#include <stdlib.h>
#include <time.h>

#define NO_ROWS "input of format 'bytes' has no rows to total"

const char *const combine_choices[] = {
	[WEIR_COMBINE_AUTO] = "auto",
	[WEIR_COMBINE_ALWAYS] = "true",
	[WEIR_COMBINE_NEVER] = "false",
	NULL,
};

struct totals {
	struct inputs inputs;
	struct tumbler tumbler; // of length 0 if there are none
	struct results results;
};

// A windowed task's entry. The input's description follows, since a restored window may have to go
// out before any input has come.
struct saved {
	struct tumbler_position position;
	uint64_t described_by;
};

int totals_prepare(struct weir_stage *stage, struct weir_error *error) {
	uint64_t window = weir_option_integer(stage, "window");
	if (text_trim(text_of(weir_option_text(stage, "as"))).size == 0)
		return weir_reject_option(stage, "as", error, "'as' must name the result's column");
	if (window % MILLISECOND != 0)
		return weir_reject_option(
			stage, "window", error, "'window' must be a whole number of milliseconds");
	weir_stage_add_traits(stage, window != 0 ? WEIR_POOLS_ENTRIES : WEIR_EMITS_AT_END);
	// A result is a key and its total. A window's row repeats the key, quoted or in
	// hexadecimal.
	uint64_t key_max = weir_stage_info(stage)->record_max;
	stage_widen_records(
		stage,
		(window != 0 ? 3 * key_max + WINDOW_TEXT_MAX + 4 : key_max) + DECIMAL_TEXT_MAX);
	weir_stage_combine(stage, weir_option_integer(stage, "combine"), window);
	return 0;
}

int totals_inspect(struct weir_stage *stage, struct weir_error *error) {
	if (weir_option_given(stage, "window") && weir_stage_info(stage)->values_summed)
		return weir_reject_option(
			stage, "window", error,
			"with a window it emits whole rows, which a later sum cannot add up");
	struct inputs inputs = {.keys_only = true};
	int known = inputs_expect(&inputs, stage, error);
	if (known >= 0 && inputs.description.content == CONTENT_BYTES)
		known = weir_reject_option(stage, NULL, error, NO_ROWS);
	if (known > 0)
		results_describe(stage, &inputs, expected_output(stage));
	inputs_free(&inputs);
	return known < 0 ? -1 : expected_output(stage)->failed ? error_no_memory(error) : 0;
}

static int restore(struct weir_task *task, struct totals *totals) {
	const struct weir_entry *entries = NULL;
	for (size_t i = weir_restored(task, &entries); i-- > 0;) {
		struct weir_bytes rest = entries[i].bytes;
		struct saved saved;
		if (!bytes_read(&rest, &saved, sizeof(saved)))
			return weir_fail(weir_task_error(task), "the saved window is cut short");
		tumbler_restore(&totals->tumbler, saved.position);
		if (rest.size > 0 &&
		    inputs_describe(&totals->inputs, task, saved.described_by, rest) < 0)
			return -1;
		weir_set_timer(task, 0);
	}
	return 0;
}

int totals_snapshot(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	struct totals *totals = weir_task_data(task);
	if (totals->tumbler.length == 0)
		return 0;
	const struct saved saved = {
		tumbler_save(&totals->tumbler, task), totals->inputs.described_by};
	struct buffer entry = {0};
	buffer_append(&entry, &saved, sizeof(saved));
	buffer_append(&entry, totals->inputs.bytes.data, totals->inputs.bytes.size);
	int result = entry.failed
		? error_no_memory(weir_task_error(task))
		: weir_save(task, weir_task_info(task)->index, buffer_bytes(&entry));
	buffer_free(&entry);
	return result;
}

int totals_open(struct weir_task *task, const struct totals_kind *kind) {
	struct totals *totals = calloc(1, sizeof(*totals));
	if (totals == NULL)
		return error_no_memory(weir_task_error(task));
	totals->inputs.keys_only = true;
	totals->tumbler.length = weir_option_integer(weir_task_info(task)->stage, "window");
	totals->results.kind = kind;
	totals->results.inputs = &totals->inputs;
	weir_task_set_data(task, totals);
	tzset(); // or the first gmtime_r would read a file, on the worker
	return restore(task, totals);
}

void totals_close(struct weir_task *task) {
	struct totals *totals = weir_task_data(task);
	if (totals != NULL) {
		inputs_free(&totals->inputs);
		results_free(&totals->results);
	}
	free(totals);
}

int totals_describe(struct weir_task *task, uint32_t input, struct weir_bytes description) {
	struct totals *totals = weir_task_data(task);
	if (description_decode(description).content == CONTENT_BYTES) {
		return weir_reject(weir_task_error(task), NO_ROWS);
	}
	return inputs_describe(&totals->inputs, task, input, description);
}

static int
take(struct weir_task *task, const struct weir_batch *batch, uint64_t window, bool partials) {
	struct totals *totals = weir_task_data(task);
	const struct totals_kind *kind = totals->results.kind;
	if (inputs_admit(&totals->inputs, task) < 0)
		return -1;
	if (totals->tumbler.length != 0 && !tumbler_admit(&totals->tumbler, task, window))
		return 0;
	uint32_t done = 0;
	while (done < batch->count) {
		void *states[WEIR_STATE_BATCH];
		struct weir_batch rest = weir_batch_slice(batch, done, batch->count - done);
		int ready = weir_state_lookup(task, &rest, states);
		if (ready == 0)
			break;
		rest.count = ready;
		if (ready < 0 || (partials ? kind->merge : kind->add)(task, &rest, states) < 0)
			return -1;
		done += ready;
	}
	return (int)done;
}

int totals_process(struct weir_task *task, const struct weir_batch *batch) {
	return take(task, batch, WINDOW_OF_ARRIVAL, false);
}

int totals_merge(struct weir_task *task, const struct weir_batch *partials, uint64_t window) {
	return take(task, partials, window, true);
}

enum weir_step totals_produce(struct weir_task *task) {
	struct totals *totals = weir_task_data(task);
	struct tumbler *tumbler = &totals->tumbler;
	if (tumbler->length == 0)
		return results_emit(&totals->results, task, text_of(""));
	char text[WINDOW_TEXT_MAX];
	if (tumbler->at.holds)
		tumbler_close(tumbler);
	enum weir_step step = results_emit(&totals->results, task, tumbler_format(tumbler, text));
	if (step == WEIR_STEP_DONE)
		tumbler->at.holds = false;
	return step;
}

int totals_timer(struct weir_task *task) {
	struct totals *totals = weir_task_data(task);
	if (!tumbler_is_due(&totals->tumbler, task))
		return 0;
	enum weir_step step = totals_produce(task);
	if (step == WEIR_STEP_MORE)
		weir_set_timer(task, 0);
	return step == WEIR_STEP_FAILED ? -1 : 0;
}
