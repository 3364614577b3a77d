#include "dataplane/operators/results.h"

#include "dataplane/base/error.h"
#include "dataplane/format/csv.h"
#include "dataplane/format/text.h"

// Rows repeat their keys, which may be long.
#define VALUES_FULL (64 * KIB)

static void append_row(
	struct buffer *row, struct weir_bytes window, enum key_kind kind, struct weir_bytes key,
	struct weir_bytes total) {
	buffer_append(row, window.data, window.size);
	buffer_append(row, ",", 1);
	if (kind != KEY_NONE) {
		(kind == KEY_TEXT ? csv_append_field : csv_append_hex)(row, key);
		buffer_append(row, ",", 1);
	}
	csv_append_field(row, total);
}

void results_describe(
	const struct weir_stage *stage, const struct inputs *inputs, struct buffer *bytes) {
	struct description output = description_decode(buffer_bytes(&inputs->bytes));
	struct buffer header = {0};
	bool windowed = weir_option_integer(stage, "window") != 0;
	output.content = windowed ? CONTENT_ROWS : CONTENT_PAIRS;
	output.value_name = text_of(weir_option_text(stage, "as"));
	if (windowed) {
		append_row(
			&header, text_of("window_start"),
			output.key_kind == KEY_NONE ? KEY_NONE : KEY_TEXT, output.key_name,
			output.value_name);
		output.value_name = buffer_bytes(&header);
	}
	description_encode(&output, bytes);
	bytes->failed |= header.failed;
	buffer_free(&header);
}

static int describe(struct results *results, struct weir_task *task) {
	struct buffer bytes = {0};
	results_describe(weir_task_info(task)->stage, results->inputs, &bytes);
	int result = bytes.failed ? error_no_memory(weir_task_error(task))
				  : weir_describe(task, buffer_bytes(&bytes));
	buffer_free(&bytes);
	results->described = true;
	return result;
}

// Looks at RESULTS_BATCH keys at most and lists those that have a total, with the values' sizes.
static enum weir_walk
gather(struct results *results, struct weir_task *task, struct weir_bytes window, uint32_t *count) {
	struct buffer *values = &results->values;
	enum weir_walk walk = WEIR_WALK_ITEM;
	values->size = 0;
	for (uint32_t seen = 0; seen < RESULTS_BATCH && values->size < VALUES_FULL; seen++) {
		struct weir_state_item item;
		struct decimal total;
		results->cursors[*count] = results->cursor;
		if ((walk = weir_state_next(task, &results->cursor, &item)) != WEIR_WALK_ITEM)
			break;
		if (!results->kind->read(item.value, &total))
			continue;
		if (!decimal_is_precise(&total))
			return weir_fail(
				weir_task_error(task),
				"key '%.*s': the sum is too small for the limit of %d decimal "
				"places",
				EXCERPT(item.key), DECIMAL_PLACES);
		if (total.scale > DECIMAL_PLACES)
			return weir_fail(weir_task_error(task), "a restored total is malformed");
		char digits[DECIMAL_TEXT_MAX];
		struct weir_bytes text = {digits, decimal_format(&total, digits)};
		size_t start = values->size;
		if (window.size > 0)
			append_row(
				values, window, results->inputs->description.key_kind, item.key,
				text);
		else
			buffer_append(values, text.data, text.size);
		results->states[*count] = item.value;
		results->records[(*count)++] = (struct weir_record){
			item.key.data, NULL, item.key.size, values->size - start};
	}
	return values->failed ? error_no_memory(weir_task_error(task)) : walk;
}

enum weir_step
results_emit(struct results *results, struct weir_task *task, struct weir_bytes window) {
	struct weir_batch batch = {.records = results->records};
	enum weir_walk walk = gather(results, task, window, &batch.count);
	// A task that has heard nothing cannot know the key's name, and leaves it to the others.
	bool has_news = results->inputs->known || batch.count > 0;
	if (walk == WEIR_WALK_FAILED ||
	    (!results->described && has_news && describe(results, task) < 0))
		return WEIR_STEP_FAILED;
	const uint8_t *value = results->values.data;
	for (uint32_t i = 0; i < batch.count; value += results->records[i++].value_size)
		results->records[i].value = value;
	int taken = batch.count > 0 ? weir_emit(task, &batch) : 0;
	if (taken < 0)
		return WEIR_STEP_FAILED;
	uint32_t state_size = weir_stage_info(weir_task_info(task)->stage)->op->state_size;
	for (int i = 0; i < taken; i++)
		memset(results->states[i], 0, state_size);
	if ((uint32_t)taken < batch.count)
		results->cursor = results->cursors[taken];
	if ((uint32_t)taken < batch.count || walk != WEIR_WALK_END)
		return WEIR_STEP_MORE;
	results->cursor = 0;
	return weir_state_clear(task) < 0 ? WEIR_STEP_FAILED : WEIR_STEP_DONE;
}

void results_free(struct results *results) {
	buffer_free(&results->values);
}
