// Users' text, which may hold any bytes, made safe to show.
#pragma once

#include <jansson.h>
#include <stddef.h>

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
