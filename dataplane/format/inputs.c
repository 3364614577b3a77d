#include "dataplane/format/inputs.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"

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
refuse(const struct inputs *inputs, struct weir_task *task, const struct description *other) {
	struct weir_error words[2];
	put_in_words(&inputs->description, inputs->keys_only, &words[0]);
	put_in_words(other, inputs->keys_only, &words[1]);
	return weir_reject(
		weir_task_error(task), "its inputs differ: it cannot mix %s with %s", words[0].text,
		words[1].text);
}

int inputs_describe(
	struct inputs *inputs, struct weir_task *task, uint32_t input, struct weir_bytes bytes) {
	struct description given = description_decode(bytes);
	if (inputs->known && !go_together(&inputs->description, &given, inputs->keys_only))
		return refuse(inputs, task, &given);
	if (inputs->known && input >= inputs->described_by)
		return 0;
	inputs->bytes.size = 0;
	description_encode(&given, &inputs->bytes);
	inputs->description = description_decode(buffer_bytes(&inputs->bytes));
	inputs->described_by = input;
	inputs->known = true;
	return inputs->bytes.failed ? error_no_memory(weir_task_error(task)) : 0;
}

int inputs_admit(struct inputs *inputs, struct weir_task *task) {
	return inputs->known ? 0 : inputs_describe(inputs, task, UNKNOWN_INPUT, text_of(""));
}

void inputs_free(struct inputs *inputs) {
	buffer_free(&inputs->bytes);
}
