// What a read-file stage asks of each row: its options, and what the graph says of its values.
#pragma once

#include "drivers/connectors/files/read/number.h"

// In the order of the option's choices.
enum format { FORMAT_LINES, FORMAT_CSV, FORMAT_JSONL, FORMAT_BYTES };

enum value_use {
	VALUE_UNUSED,
	VALUE_ROW,
	VALUE_TEXT,
	VALUE_NUMBER,
};

struct request {
	enum format format;
	const char *key;      // as the user wrote it, or NULL
	const char *value;    // the same
	uint32_t key_field;   // for `lines`: from 1; 0 for none
	uint32_t value_field; // the same
	enum value_use value_use;
	uint8_t delimiter; // 0 if not given
	enum decimal_mark mark;
	uint32_t record_max;
};

static inline bool can_delimit(uint8_t byte) {
	return byte != 0 && byte < 0x80 && byte != '"' && byte != '\n' && byte != '\r';
}

// Without a key or a value, a line travels once, as the key.
static inline bool line_is_key_only(const struct request *request) {
	return request->format == FORMAT_LINES && request->key == NULL && request->value == NULL;
}

#define NOT_UTF8 \
	"the text is not UTF-8; set 'encoding' to the file's, such as windows-1252 or utf-16"

static inline int refuse_long_row(const struct request *request, struct weir_error *error) {
	return weir_fail(
		error, "the row is longer than records.max-size (%u bytes)%s", request->record_max,
		request->format == FORMAT_CSV ? ", or a quote is not closed" : "");
}
