// Small operations on text that is not NUL-terminated.
#pragma once

#include "dataplane/base/buffer.h"

#include <string.h>

// The arguments for a "%.*s" that quotes the start of users' text in a message.
#define EXCERPT(text) text_excerpt_size(text), (const char *)(text).data
int text_excerpt_size(struct weir_bytes text);

static inline bool is_digit(uint8_t byte) {
	return byte >= '0' && byte <= '9';
}

static inline bool is_blank(uint8_t byte) {
	return byte == ' ' || byte == '\t';
}

// NULL gives empty text.
static inline struct weir_bytes text_of(const char *string) {
	return (struct weir_bytes){
		string != NULL ? string : "", string != NULL ? strlen(string) : 0};
}

static inline struct weir_bytes text_trim(struct weir_bytes text) {
	const uint8_t *first = text.data;
	const uint8_t *end = first + text.size;
	while (first < end && is_blank(*first))
		first++;
	while (first < end && is_blank(end[-1]))
		end--;
	return (struct weir_bytes){first, end - first};
}

static inline void text_append(struct buffer *buffer, const char *string) {
	buffer_append(buffer, string, strlen(string));
}

// Returns what follows `prefix`, or NULL if the string does not start with it.
static inline char *text_after(const char *string, const char *prefix) {
	return strncmp(string, prefix, strlen(prefix)) == 0 ? (char *)string + strlen(prefix)
							    : NULL;
}

// Cuts white space off the end of a string, and returns its first other character.
char *text_strip(char *string);

// How many leading bytes are well-formed UTF-8.
size_t text_utf8_size(struct weir_bytes text);

// Whether two column names are equal but for ASCII letter case, blanks and underscores.
bool names_alike(struct weir_bytes a, struct weir_bytes b);
