// A stream's schema says what its records hold. Built-in operators encode it as the bytes that they
// give to weir_describe.
#pragma once

#include "dataplane/base/buffer.h"

// These values are sent between nodes and stored in checkpoints, so they must not change.
enum content {
	CONTENT_OPAQUE,     // nothing is known; what a stream without a schema has
	CONTENT_BYTES,      // the values, in order, are one run of bytes
	CONTENT_KEY_LINES,  // the key is a line of text, and the value is empty
	CONTENT_LINES,      // the value is a line of text
	CONTENT_JSON_LINES, // the value is a JSON object on one line
	CONTENT_ROWS,       // the value is a whole CSV row, and `value_name` is the header row
	CONTENT_PAIRS,      // the key and the value are one column each
	CONTENT_COUNT,
};

enum key_kind { KEY_BINARY, KEY_TEXT, KEY_NONE, KEY_KIND_COUNT };

// A key or value of CONTENT_PAIRS that is only this byte, which is not UTF-8, is a null. Readers
// send it only to sinks that ask for it; for all others a null is empty text.
#define NULL_MARK "\xff"

// Lines and rows come without their line end. Text is UTF-8.
struct schema {
	enum content content;
	enum key_kind key_kind;
	struct weir_bytes key_name;
	struct weir_bytes value_name;
};

void schema_encode(const struct schema *schema, struct buffer *bytes);
// The names point into `bytes`. Empty bytes, and those of some other program, read as opaque.
struct schema schema_decode(struct weir_bytes bytes);
// Encodes text in two columns, or in one if `key` is NULL. Returns 0 or -1.
int schema_of_columns(
	const char *key, const char *value, struct buffer *bytes, struct weir_error *error);
