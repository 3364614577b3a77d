#include "dataplane/format/input_schema.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "dataplane/graph/stage.h"

#include <stdlib.h>

#define UNKNOWN_INPUT UINT32_MAX

static bool are_compatible(const struct schema *a, const struct schema *b, bool keys_only) {
	if (keys_only)
		return a->key_kind == b->key_kind;
	if (a->content != b->content || !bytes_equal(a->value_name, b->value_name))
		return false;
	return a->content != CONTENT_PAIRS ||
		(a->key_kind == b->key_kind && bytes_equal(a->key_name, b->key_name));
}

static void name_schema(const struct schema *of, bool keys_only, struct weir_error *words) {
	static const char *const keys[] = {"binary keys", "text keys", "no keys"};
	static const char *const contents[] = {
		"binary records", "bytes", "lines as keys", "lines", "JSON lines"};
	if (keys_only)
		weir_fail(words, "%s", keys[of->key_kind]);
	else if (of->content == CONTENT_ROWS)
		weir_fail(words, "rows of '%.*s'", EXCERPT(of->value_name));
	else if (of->content == CONTENT_PAIRS)
		weir_fail(words, "'%.*s,%.*s'", EXCERPT(of->key_name), EXCERPT(of->value_name));
	else
		weir_fail(words, "%s", contents[of->content]);
}

int input_schema_add(
	struct input_schema *inputs, uint32_t input, struct weir_bytes bytes,
	struct weir_error *error) {
	struct schema given = schema_decode(bytes);
	if (inputs->known && !are_compatible(&inputs->schema, &given, inputs->keys_only)) {
		struct weir_error names[2];
		name_schema(&inputs->schema, inputs->keys_only, &names[0]);
		name_schema(&given, inputs->keys_only, &names[1]);
		return weir_reject(
			error, "its inputs differ: it cannot mix %s with %s", names[0].text,
			names[1].text);
	}
	if (inputs->known && input >= inputs->described_by)
		return 0;
	inputs->bytes.size = 0;
	schema_encode(&given, &inputs->bytes);
	inputs->schema = schema_decode(buffer_bytes(&inputs->bytes));
	inputs->described_by = input;
	inputs->known = true;
	return inputs->bytes.failed ? error_no_memory(error) : 0;
}

int input_schema_require(struct input_schema *inputs, struct weir_task *task) {
	return inputs->known
		? 0
		: input_schema_add(inputs, UNKNOWN_INPUT, text_of(""), weir_task_error(task));
}

// Looks through the stages that pass their input on. `seen` is by stage, as paths may meet again.
static int join_upstream(
	struct input_schema *inputs, const struct weir_stage *stage, bool *seen,
	struct weir_error *error) {
	int all_known = 1;
	for (uint32_t i = 0; i < stage->info.input_count; i++) {
		const struct weir_stage *input = stage->info.inputs[i].stage;
		if (seen[input->info.index])
			continue;
		seen[input->info.index] = true;
		int known = input->expected_output.size > 0;
		if (input->traits & WEIR_PASSES)
			known = join_upstream(inputs, input, seen, error);
		else if (
			known &&
			input_schema_add(inputs, 0, buffer_bytes(&input->expected_output), error) <
				0)
			return -1;
		if (known < 0)
			return -1;
		all_known &= known;
	}
	return all_known;
}

int input_schema_expect(
	struct input_schema *inputs, const struct weir_stage *stage, struct weir_error *error) {
	bool *seen = calloc(stage->info.index + 1, sizeof(*seen));
	int result =
		seen != NULL ? join_upstream(inputs, stage, seen, error) : error_no_memory(error);
	free(seen);
	if (result < 0 && error->fault == WEIR_REJECTED)
		return weir_reject_option(stage, NULL, error, "%s", error->text);
	return result;
}

int input_schema_inspect(const struct weir_stage *stage, struct weir_error *error) {
	struct input_schema inputs = {0};
	int result = input_schema_expect(&inputs, stage, error);
	input_schema_free(&inputs);
	return result < 0 ? -1 : 0;
}

void input_schema_free(struct input_schema *inputs) {
	buffer_free(&inputs->bytes);
}
