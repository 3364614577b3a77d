#include "dataplane/format/inputs.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "dataplane/graph/stage.h"

#include <stdlib.h>

#define UNKNOWN_INPUT UINT32_MAX

static bool go_together(const struct description *a, const struct description *b, bool keys_only) {
	if (keys_only)
		return a->key_kind == b->key_kind;
	if (a->content != b->content || !bytes_equal(a->value_name, b->value_name))
		return false;
	return a->content != CONTENT_PAIRS ||
		(a->key_kind == b->key_kind && bytes_equal(a->key_name, b->key_name));
}

static void put_in_words(const struct description *of, bool keys_only, struct weir_error *words) {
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

static int
refuse(const struct inputs *inputs, const struct description *other, struct weir_error *error) {
	struct weir_error words[2];
	put_in_words(&inputs->description, inputs->keys_only, &words[0]);
	put_in_words(other, inputs->keys_only, &words[1]);
	return weir_reject(
		error, "its inputs differ: it cannot mix %s with %s", words[0].text, words[1].text);
}

int inputs_describe(
	struct inputs *inputs, uint32_t input, struct weir_bytes bytes, struct weir_error *error) {
	struct description given = description_decode(bytes);
	if (inputs->known && !go_together(&inputs->description, &given, inputs->keys_only))
		return refuse(inputs, &given, error);
	if (inputs->known && input >= inputs->described_by)
		return 0;
	inputs->bytes.size = 0;
	description_encode(&given, &inputs->bytes);
	inputs->description = description_decode(buffer_bytes(&inputs->bytes));
	inputs->described_by = input;
	inputs->known = true;
	return inputs->bytes.failed ? error_no_memory(error) : 0;
}

int inputs_admit(struct inputs *inputs, struct weir_task *task) {
	return inputs->known
		? 0
		: inputs_describe(inputs, UNKNOWN_INPUT, text_of(""), weir_task_error(task));
}

// Looks through the stages that pass their input on. `seen` is by stage, as paths may meet again.
static int join_upstream(
	struct inputs *inputs, const struct weir_stage *stage, bool *seen,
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
			inputs_describe(inputs, 0, buffer_bytes(&input->expected_output), error) <
				0)
			return -1;
		if (known < 0)
			return -1;
		all_known &= known;
	}
	return all_known;
}

int inputs_expect(struct inputs *inputs, const struct weir_stage *stage, struct weir_error *error) {
	bool *seen = calloc(stage->info.index + 1, sizeof(*seen));
	int result =
		seen != NULL ? join_upstream(inputs, stage, seen, error) : error_no_memory(error);
	free(seen);
	if (result < 0 && error->fault == WEIR_REJECTED)
		return weir_reject_option(stage, NULL, error, "%s", error->text);
	return result;
}

int inputs_inspect(const struct weir_stage *stage, struct weir_error *error) {
	struct inputs inputs = {0};
	int result = inputs_expect(&inputs, stage, error);
	inputs_free(&inputs);
	return result < 0 ? -1 : 0;
}

void inputs_free(struct inputs *inputs) {
	buffer_free(&inputs->bytes);
}
