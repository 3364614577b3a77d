// JSON libraries build a tree and round numbers to doubles. This checks a line in one pass and
// keeps the text of the two members asked for; only escapes are left to Jansson.
#include "dataplane/base/error.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/parser.h"

#include <ctype.h>
#include <jansson.h>

enum { DEPTH_MAX = 128 };

struct member {
	struct weir_bytes name; // no data if it is not asked for
	struct weir_bytes text; // of the value, as written
	bool exact;             // else only a like name was found
	bool repeated;
	bool string;
};

// The line is followed by a line end, which stops every loop here.
struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	const char *problem;
	struct member members[2];
};

static bool expected(struct cursor *cursor, const char *problem) {
	cursor->problem = problem;
	return false;
}

static void skip_blanks(struct cursor *cursor) {
	while (is_blank(*cursor->at) || (*cursor->at == '\r' && cursor->at < cursor->end))
		cursor->at++;
}

static bool take(struct cursor *cursor, uint8_t byte) {
	bool found = *cursor->at == byte;
	cursor->at += found;
	return found;
}

static bool skip_digits(struct cursor *cursor) {
	const uint8_t *first = cursor->at;
	while (is_digit(*cursor->at))
		cursor->at++;
	return cursor->at > first || expected(cursor, "expected a JSON value");
}

static bool skip_number(struct cursor *cursor) {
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

static bool skip_escape(struct cursor *cursor) {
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

static bool skip_string(struct cursor *cursor) {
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

static bool skip_word(struct cursor *cursor, const char *word) {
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

static void note_member(struct cursor *cursor, struct weir_bytes name, struct weir_bytes text) {
	json_t *decoded = NULL;
	if (!decode(&name, &decoded))
		return;
	for (struct member *member = cursor->members; member < cursor->members + 2; member++) {
		if (member->name.data == NULL)
			continue;
		bool exact = bytes_equal(name, member->name);
		if (!exact && (member->exact || !names_alike(name, member->name)))
			continue;
		member->repeated = member->text.data != NULL && exact == member->exact;
		member->exact = exact;
		member->text = text;
		member->string = *(const char *)text.data == '"';
	}
	json_decref(decoded);
}

static bool skip_value(struct cursor *cursor, int depth);

static bool skip_member(struct cursor *cursor, int depth) {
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

static bool skip_container(struct cursor *cursor, int depth, bool object) {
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

static bool skip_value(struct cursor *cursor, int depth) {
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

static bool skip_line(struct cursor *cursor) {
	skip_blanks(cursor);
	if (*cursor->at != '{')
		return expected(cursor, "expected '{': each line holds one JSON object");
	if (!skip_value(cursor, 0))
		return false;
	skip_blanks(cursor);
	return cursor->at == cursor->end ||
		expected(cursor, "text follows the JSON object; each one ends in LF or CRLF");
}

// Decoded text is never longer than its escapes, so it takes their place in the line.
static int
take_member(struct parser *parser, const struct member *member, struct weir_bytes *text) {
	if (member->text.data == NULL || member->repeated) {
		return weir_fail(
			parser->error, "the object has %s member '%.*s'",
			member->repeated ? "more than one" : "no", EXCERPT(member->name));
	}
	json_t *decoded = NULL;
	*text = member->text;
	if (!decode(text, &decoded)) {
		return weir_fail(
			parser->error, "member '%.*s' holds half of a surrogate pair",
			EXCERPT(member->name));
	}
	if (decoded != NULL)
		text->data = memcpy((void *)member->text.data, text->data, text->size);
	json_decref(decoded);
	return 0;
}

static int take_record(
	struct parser *parser, const struct member members[2], struct weir_bytes line,
	struct weir_record *record) {
	const struct request *request = parser->request;
	*record = (struct weir_record){line.data, line.data, 0, 0};
	if (request->value_use == VALUE_ROW) {
		record->value_size = line.size;
		// Decoding the key would change the line.
		if (members[0].text.size > 0 &&
		    memchr(members[0].text.data, '\\', members[0].text.size) != NULL) {
			buffer_append(&parser->rewritten, line.data, line.size);
			record->value = NULL;
		}
	}
	struct weir_bytes key = {line.data, 0};
	if (request->key != NULL && take_member(parser, &members[0], &key) < 0)
		return -1;
	record->key = key.data;
	record->key_size = key.size;
	if (request->value == NULL)
		return parser->rewritten.failed ? error_no_memory(parser->error) : 0;
	struct weir_bytes value = key;
	bool is_key = request->key != NULL && members[1].text.data == members[0].text.data;
	if (!is_key && take_member(parser, &members[1], &value) < 0)
		return -1;
	// `decimal` is about numbers in strings: JSON's own have a point.
	bool in_string = members[1].string;
	enum decimal_mark mark =
		in_string && request->mark != MARK_UNKNOWN ? request->mark : MARK_LIKELY_POINT;
	if (parser_take_value(parser, value, mark, record) < 0)
		return error_prefix(parser->error, "member '%s'", request->value);
	return 0;
}

enum parsed parse_jsonl(struct parser *parser, struct span *text, struct weir_record *record) {
	struct weir_bytes line = {0};
	size_t span = 0;
	enum parsed found = parser_find_line(parser, text, &line, &span);
	if (found != PARSED_RECORD)
		return found;
	if (text_trim(line).size == 0)
		return parser_accept(parser, text, NULL, span, 1);
	struct cursor cursor = {text->at, text->at + line.size};
	if (parser->request->key != NULL)
		cursor.members[0].name = text_of(parser->request->key);
	if (parser->request->value != NULL)
		cursor.members[1].name = text_of(parser->request->value);
	if (!skip_line(&cursor))
		return weir_fail(
			parser->error, "column %td: %s", cursor.at - text->at + 1, cursor.problem);
	if (take_record(parser, cursor.members, line, record) < 0)
		return PARSED_ERROR;
	return parser_accept(parser, text, record, span, 1);
}
