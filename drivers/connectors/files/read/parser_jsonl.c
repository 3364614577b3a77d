// JSON libraries build a tree and round numbers to doubles. This checks a line in one pass and
// keeps the text of the two members asked for; only escapes are left to Jansson.
#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/magic_number.h"
#include "drivers/connectors/files/read/parser.h"

#include <ctype.h>
#include <jansson.h>

enum { DEPTH_MAX = 128 };

struct json_member {
	struct weir_bytes name; // no data if it is not asked for
	struct weir_bytes text; // of the value, as written
	bool exact;             // false if the name matched only by names_alike
	bool repeated;
};

// The text is followed by a line end, which stops every loop here.
struct json_cursor {
	const uint8_t *at;
	const uint8_t *end;
	const char *problem;
	struct json_member members[2];
};

static bool expected(struct json_cursor *cursor, const char *problem) {
	cursor->problem = problem;
	return false;
}

static void skip_blanks(struct json_cursor *cursor) {
	while (*cursor->at <= ' ' &&
	       (is_blank(*cursor->at) ||
	        ((*cursor->at == '\r' || *cursor->at == '\n') && cursor->at < cursor->end)))
		cursor->at++;
}

static bool take(struct json_cursor *cursor, uint8_t byte) {
	bool found = *cursor->at == byte;
	cursor->at += found;
	return found;
}

static bool skip_digits(struct json_cursor *cursor) {
	const uint8_t *first = cursor->at;
	while (is_digit(*cursor->at))
		cursor->at++;
	return cursor->at > first || expected(cursor, "expected a JSON value");
}

static bool skip_number(struct json_cursor *cursor) {
	take(cursor, '-');
	if ((!take(cursor, '0') && !skip_digits(cursor)) ||
	    (take(cursor, '.') && !skip_digits(cursor)))
		return false;
	if (!take(cursor, 'e') && !take(cursor, 'E'))
		return true;
	if (!take(cursor, '+'))
		take(cursor, '-');
	return skip_digits(cursor);
}

static bool skip_escape(struct json_cursor *cursor) {
	if (take(cursor, 'u')) {
		for (int i = 0; i < 4; i++, cursor->at++) {
			if (!isxdigit(*cursor->at))
				return expected(
					cursor, "expected four hexadecimal digits after \\u");
		}
		return true;
	}
	if (*cursor->at == 0 || strchr("\"\\/bfnrt", *cursor->at) == NULL)
		return expected(cursor, "unknown escape in a JSON string");
	cursor->at++;
	return true;
}

static bool skip_string(struct json_cursor *cursor) {
	if (!take(cursor, '"'))
		return expected(
			cursor, "expected a name in double quotes; each line holds one object");
	for (;;) {
		const uint8_t *at = cursor->at;
		while (*at != '"' && *at != '\\' && *at >= ' ')
			at++;
		cursor->at = at;
		if (take(cursor, '"'))
			return true;
		if (!take(cursor, '\\'))
			return expected(
				cursor,
				"the JSON string is not closed, or holds a control character");
		if (!skip_escape(cursor))
			return false;
	}
}

static bool skip_word(struct json_cursor *cursor, const char *word) {
	while (*word != '\0') {
		if (!take(cursor, *word++))
			return expected(cursor, "expected a JSON value");
	}
	return true;
}

// Gives a string's content, or any other value as it is written, with null as empty. Text that had
// escapes lives in *decoded, for the caller to release. False if an escape is half a character.
static bool decode(struct weir_bytes *text, json_t **decoded) {
	const char *first = text->data;
	if (*first == 'n')
		text->size = 0;
	if (*first != '"')
		return true;
	if (memchr(first, '\\', text->size) == NULL) {
		*text = (struct weir_bytes){first + 1, text->size - 2};
		return true;
	}
	*decoded = json_loadb(first, text->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	*text = (struct weir_bytes){json_string_value(*decoded), json_string_length(*decoded)};
	return *decoded != NULL;
}

static void
note_member(struct json_cursor *cursor, struct weir_bytes name, struct weir_bytes text) {
	json_t *decoded = NULL;
	if (!decode(&name, &decoded))
		return;
	for (struct json_member *member = cursor->members; member < cursor->members + 2; member++) {
		if (member->name.data == NULL)
			continue;
		bool exact = bytes_equal(name, member->name);
		if (!exact && (member->exact || !names_alike(name, member->name)))
			continue;
		member->repeated = member->text.data != NULL && exact == member->exact;
		member->exact = exact;
		member->text = text;
	}
	json_decref(decoded);
}

static bool skip_value(struct json_cursor *cursor, int depth);

static bool skip_member(struct json_cursor *cursor, int depth) {
	const uint8_t *name = cursor->at;
	if (!skip_string(cursor))
		return false;
	size_t name_size = cursor->at - name;
	skip_blanks(cursor);
	if (!take(cursor, ':'))
		return expected(cursor, "expected ':'");
	skip_blanks(cursor);
	const uint8_t *value = cursor->at;
	if (!skip_value(cursor, depth))
		return false;
	if (depth == 1) {
		note_member(
			cursor, (struct weir_bytes){name, name_size},
			(struct weir_bytes){value, cursor->at - value});
	}
	return true;
}

static bool skip_container(struct json_cursor *cursor, int depth, bool object) {
	if (depth > DEPTH_MAX)
		return expected(cursor, "the JSON is nested deeper than the limit of 128 levels");
	cursor->at++;
	skip_blanks(cursor);
	if (take(cursor, object ? '}' : ']'))
		return true;
	do {
		skip_blanks(cursor);
		if (!(object ? skip_member(cursor, depth) : skip_value(cursor, depth)))
			return false;
		skip_blanks(cursor);
	} while (take(cursor, ','));
	return take(cursor, object ? '}' : ']') ||
		expected(cursor, object ? "expected ',' or '}'" : "expected ',' or ']'");
}

static bool skip_value(struct json_cursor *cursor, int depth) {
	switch (*cursor->at) {
	case '"':
		return skip_string(cursor);
	case '{':
	case '[':
		return skip_container(cursor, depth + 1, *cursor->at == '{');
	case 't':
		return skip_word(cursor, "true");
	case 'f':
		return skip_word(cursor, "false");
	case 'n':
		return skip_word(cursor, "null");
	default:
		return skip_number(cursor);
	}
}

static bool skip_object(struct json_cursor *cursor) {
	skip_blanks(cursor);
	if (*cursor->at != '{')
		return expected(cursor, "expected '{': each line holds one JSON object");
	return skip_value(cursor, 0);
}

static bool skip_line_end(struct json_cursor *cursor) {
	skip_blanks(cursor);
	return cursor->at == cursor->end ||
		expected(cursor, "text follows the JSON object; each one ends in LF or CRLF");
}

// `object` has been checked.
static struct json_member find_member(struct weir_bytes object, struct weir_bytes name) {
	const uint8_t *start = object.data;
	struct json_cursor cursor = {start, start + object.size, .members = {{name}}};
	skip_object(&cursor);
	return cursor.members[0];
}

// For a name with dots that no member of the object has: takes each dot as a step inwards.
static struct json_member find_nested(struct weir_bytes object, struct weir_bytes name) {
	const char *first = name.data;
	for (size_t size = name.size; size-- > 0;) {
		if (first[size] != '.')
			continue;
		struct json_member outer = find_member(object, (struct weir_bytes){first, size});
		if (outer.text.data == NULL || *(const char *)outer.text.data != '{')
			continue;
		struct weir_bytes rest = {first + size + 1, name.size - size - 1};
		struct json_member inner = find_member(outer.text, rest);
		if (inner.text.data == NULL)
			inner = find_nested(outer.text, rest);
		inner.name = name;
		inner.repeated |= outer.repeated;
		if (inner.text.data != NULL)
			return inner;
	}
	return (struct json_member){name};
}

// A member that is absent reads as null. Text that had escapes lives in *decoded.
static inline int take_member(
	struct parser *parser, struct weir_bytes object, struct json_member *member,
	struct weir_bytes *text, json_t **decoded) {
	if (member->text.data == NULL)
		*member = find_nested(object, member->name);
	*text = (struct weir_bytes){object.data, 0};
	if (member->text.data == NULL)
		return 0;
	if (member->repeated) {
		return weir_fail(
			parser->error, "the object has more than one member '%.*s'",
			EXCERPT(member->name));
	}
	*text = member->text;
	if (!decode(text, decoded)) {
		return weir_fail(
			parser->error, "member '%.*s' holds half of a surrogate pair",
			EXCERPT(member->name));
	}
	return 0;
}

static inline int take_value(
	struct parser *parser, struct weir_bytes object, struct json_member *member,
	json_t **decoded, struct weir_record *record) {
	const struct parse_config *config = parser->config;
	struct weir_bytes text;
	if (take_member(parser, object, member, &text, decoded) < 0)
		return -1;
	parser->met_value |= member->text.data != NULL;
	// The option `decimal` applies only to numbers in strings. JSON's own numbers always have a
	// point.
	bool in_string = text.data != member->text.data;
	enum decimal_mark mark = in_string ? default_mark(config, 0) : MARK_POINT;
	if (parser_take_value(parser, text, mark, record) < 0)
		return error_prefix(parser->error, "member '%s'", config->value);
	return 0;
}

// Moves the value to `parser->rewritten`. With `one_line` it drops the line ends, which is safe
// because JSON allows them only between tokens.
static void move_value(struct parser *parser, struct weir_record *record, bool one_line) {
	uint8_t *start = buffer_extend(&parser->rewritten, record->value_size);
	uint8_t *to = start;
	for (uint32_t i = 0; start != NULL && i < record->value_size; i++) {
		if (!one_line || (record->value[i] != '\n' && record->value[i] != '\r'))
			*to++ = record->value[i];
	}
	if (start == NULL)
		return;
	parser->rewritten.size -= record->value_size - (to - start);
	record->value_size = to - start;
	record->value = NULL;
}

static bool is_string(const struct json_member *member) {
	return member->text.data != NULL && *(const char *)member->text.data == '"';
}

static inline int take_record(
	struct parser *parser, struct json_member members[2], struct weir_bytes object,
	bool spans_lines, struct weir_record *record) {
	const struct parse_config *config = parser->config;
	*record = (struct weir_record){
		object.data, object.data, 0, config->value_use == VALUE_ROW ? object.size : 0};
	struct weir_bytes key = {object.data, 0};
	json_t *decoded_key = NULL;
	json_t *decoded_value = NULL;
	int result = 0;
	parser->met_object = true;
	if (config->key != NULL)
		result = take_member(parser, object, &members[0], &key, &decoded_key);
	parser->met_key |= members[0].text.data != NULL;
	if (result == 0 && config->value != NULL)
		result = take_value(parser, object, &members[1], &decoded_value, record);
	if (decoded_key != NULL || decoded_value != NULL || spans_lines) {
		if (result == 0 && record->value != NULL && record->value_size > 0)
			move_value(parser, record, spans_lines && config->value_use == VALUE_ROW);
		else if (record->value != NULL)
			record->value = object.data;
		// Decoded text is never longer than its escapes, so it takes their place.
		if (result == 0 && decoded_key != NULL)
			key.data = memcpy((void *)members[0].text.data, key.data, key.size);
		json_decref(decoded_key);
		json_decref(decoded_value);
		if (parser->rewritten.failed)
			result = error_no_memory(parser->error);
	}
	record->key = key.data;
	record->key_size = key.size;
	if (config->marks_nulls)
		parser_mark_nulls(
			record, config->key != NULL && key.size == 0 && !is_string(&members[0]),
			record->value_size == 0 && !is_string(&members[1]));
	return result;
}

static inline struct json_cursor
start_cursor(const struct parse_config *config, const uint8_t *at, const uint8_t *end) {
	struct json_cursor cursor = {at, end};
	if (config->key != NULL)
		cursor.members[0].name = text_of(config->key);
	if (config->value != NULL)
		cursor.members[1].name = text_of(config->value);
	return cursor;
}

enum parsed parse_jsonl(struct parser *parser, struct text_span *text, struct weir_record *record) {
	struct weir_bytes line = {0};
	size_t span = 0;
	enum parsed found = parser_find_line(parser, text, &line, &span);
	if (found != PARSED_RECORD)
		return found;
	if (text_trim(line).size == 0)
		return parser_advance(parser, text, NULL, span, 1);
	struct json_cursor cursor = start_cursor(parser->config, text->at, text->at + line.size);
	if (!skip_object(&cursor) || !skip_line_end(&cursor))
		return weir_fail(
			parser->error, "column %td: %s", cursor.at - text->at + 1, cursor.problem);
	if (take_record(parser, cursor.members, line, false, record) < 0)
		return PARSED_ERROR;
	return parser_advance(parser, text, record, span, 1);
}

enum parsed
parse_json_message(struct parser *parser, struct text_span *text, struct weir_record *record) {
	const uint8_t *line_end = rawmemchr(text->at, '\n');
	if (line_end + 1 >= text->end)
		return parse_jsonl(parser, text, record);
	struct json_cursor cursor = start_cursor(parser->config, text->at, text->end);
	skip_blanks(&cursor);
	if (cursor.at == text->end)
		return parser_advance(parser, text, NULL, span_size(*text), 1);
	bool valid = skip_object(&cursor);
	if (valid && cursor.at <= line_end)
		return parse_jsonl(parser, text, record);
	struct weir_bytes object = {text->at, cursor.at - text->at};
	cursor.end = rawmemchr(cursor.at, '\n');
	if (!valid || !skip_line_end(&cursor))
		return weir_fail(
			parser->error, "byte %td: %s", cursor.at - text->at + 1, cursor.problem);
	if (object.size > parser->config->record_max)
		return refuse_long_row(parser->config, parser->error);
	if (text_utf8_size(object) < object.size)
		return refuse_encoding(text, parser->error);
	if (take_record(parser, cursor.members, object, true, record) < 0)
		return PARSED_ERROR;
	return parser_advance(
		parser, text, record, cursor.end - text->at + (cursor.end < text->end), 1);
}

int parser_check_members(const struct parser *parser, const struct weir_stage *stage) {
	const struct parse_config *config = parser->config;
	bool lacks_key = config->key != NULL && !parser->met_key;
	if (!parser->met_object || (!lacks_key && (config->value == NULL || parser->met_value)))
		return 0;
	return weir_reject_option(
		stage, lacks_key ? "key" : "value", parser->error,
		"the input has no member '%s' in any of its objects",
		lacks_key ? config->key : config->value);
}
