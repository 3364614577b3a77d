// Users' text, which may hold any bytes, made safe to show.
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <weir.h>

// Copies `text` with control codes, bidirectional overrides, odd spaces and invalid UTF-8 spelled
// out as \n, \x1b or \u202e. What does not fit in `capacity`, which is above 0, is cut off. Returns
// `to`.
char *text_escape(char *to, size_t capacity, const char *text);
char *text_escape_bytes(char *to, size_t capacity, const void *data, size_t left);
// The same, valid until the end of the enclosing block.
#define ESCAPED(text) text_escape((char[2048]){0}, 2048, text)

// A JSON string in which each invalid byte has become U+FFFD. NULL when out of memory.
json_t *json_from_bytes(const void *data, size_t size);
// The same for a C string; NULL gives JSON's null.
json_t *json_from_text(const char *text);
// The same, but an empty string gives null too.
json_t *json_null_if_empty(const char *text);

// Writes `value` and a newline, and flushes. `layout` is JSON_COMPACT or JSON_INDENT. The output is
// ASCII, so that no control code in a user's text reaches a terminal. Returns -1 with errno set.
int json_print(FILE *out, const json_t *value, size_t layout);

// Text that is returned by value. Use as puts(line_format(...).text). A longer text is cut off.
struct text_line {
	char text[2048];
};

struct text_line line_format(const char *format, ...) WEIR_PRINTF(1, 2);
