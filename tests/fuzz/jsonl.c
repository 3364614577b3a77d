// JSON lines, after a byte of choices. Jansson must agree on which are objects, and on their keys.
#include "tests/fuzz/pair.h"
#include "tests/fuzz/text.h"

#include <jansson.h>
#include <stdlib.h>

enum { NESTED = 1, WITH_VALUE = 2, STEP_SHIFT = 4 };

// NULL with `*comparable` false for what only Jansson refuses: it decodes every string and number.
static json_t *load(struct weir_bytes text, bool *comparable) {
	json_error_t error;
	json_t *value = json_loadb(
		text.data, text.size,
		JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
	enum json_error_code code = json_error_code(&error);
	// Jansson itself lets a NUL pass after a number.
	*comparable = memchr(text.data, 0, text.size) == NULL &&
		(value != NULL ||
	         (code != json_error_numeric_overflow && code != json_error_null_byte_in_key &&
	          code != json_error_duplicate_key && strstr(error.text, "Unicode") == NULL));
	return value;
}

// Names that only resemble the key, and depth, are for weir's own rules.
static bool is_refused_by_choice(const struct weir_error *error) {
	return strstr(error->text, "more than one") != NULL ||
		strstr(error->text, "levels") != NULL;
}

static void
check_line(const struct parser *parser, struct weir_bytes line, const struct weir_record *record) {
	bool comparable = false;
	json_t *object = load(line, &comparable);
	if (comparable && (record != NULL || !is_refused_by_choice(parser->error)))
		fuzz_require(json_is_object(object) == (record != NULL));
	const char *name = parser->config->key;
	const json_t *key = json_object_get(object, name);
	if (key == NULL && strchr(name, '.') != NULL && json_object_size(object) == 1 &&
	    json_object_size(json_object_get(object, "v")) == 1)
		key = json_object_get(json_object_get(object, "v"), "k");
	if (record != NULL && json_is_string(key))
		fuzz_require(bytes_equal(
			(struct weir_bytes){json_string_value(key), json_string_length(key)},
			(struct weir_bytes){record->key, record->key_size}));
	// The value is the line, or a member that may hold the key, and decoding must not change
	// it.
	const json_t *value = parser->config->value != NULL ? json_object_get(object, "v") : object;
	if (record != NULL && json_is_object(value)) {
		json_t *again =
			load((struct weir_bytes){record->value, record->value_size}, &comparable);
		fuzz_require(json_equal(value, again));
		json_decref(again);
	}
	json_decref(object);
}

// All of the text as one message, which may be an object over several lines.
static void check_message(const struct parse_config *config, struct weir_bytes input) {
	bool comparable = false;
	json_t *object = load(input, &comparable);
	const struct text_span copy = fuzz_copy(input, true);
	struct text_span text = copy;
	struct weir_error error = {0};
	struct parser parser = {config, .error = &error};
	struct weir_record record;
	enum parsed parsed = PARSED_NOTHING;
	while (parsed == PARSED_NOTHING)
		parsed = parse_json_message(&parser, &text, &record);
	if (parsed == PARSED_RECORD && record.value == NULL)
		record.value = parser.rewritten.data;
	if (comparable && json_is_object(object))
		check_line(&parser, input, parsed == PARSED_RECORD ? &record : NULL);
	if (parsed == PARSED_RECORD && config->value == NULL)
		fuzz_require(memchr(record.value, '\n', record.value_size) == NULL);
	json_decref(object);
	buffer_free(&parser.rewritten);
	free(copy.at);
}

bool fuzz_jsonl(struct weir_bytes input) {
	uint8_t choices = 0;
	if (!bytes_read(&input, &choices, 1))
		return false;
	const struct parse_config config = {
		FORMAT_JSONL,
		choices & NESTED ? "v.k" : "k",
		choices & WITH_VALUE ? "v" : NULL,
		.value_use = choices & WITH_VALUE ? VALUE_TEXT : VALUE_ROW,
		.record_max = 1 << 20,
	};
	check_message(&config, input);
	return fuzz_rows(
		&config, &(struct csv_header){0}, input, 1 + (choices >> STEP_SHIFT), check_line);
}
