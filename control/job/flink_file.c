#include "control/job/flink_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct flink_line {
	size_t number;
	size_t indent;
	struct weir_bytes key;   // the whole line if it has no separator
	struct weir_bytes value; // may be empty
	bool has_separator;
};

static struct weir_bytes trimmed(const char *start, const char *end) {
	while (start < end && isspace((uint8_t)*start))
		start++;
	while (start < end && isspace((uint8_t)end[-1]))
		end--;
	return (struct weir_bytes){start, end - start};
}

// Flink would keep the quotes, and then refuse the value.
static struct weir_bytes unquoted(struct weir_bytes value) {
	const char *text = value.data;
	bool quoted =
		value.size >= 2 && (*text == '"' || *text == '\'') && text[value.size - 1] == *text;
	return quoted ? (struct weir_bytes){text + 1, value.size - 2} : value;
}

// Skips comments and blank lines. False at the end.
static bool next_line(const char **rest, struct flink_line *line) {
	while (**rest != '\0') {
		const char *start = *rest;
		const char *end = start + strcspn(start, "#\r\n");
		*rest = end + strcspn(end, "\r\n");
		*rest += strncmp(*rest, "\r\n", 2) == 0 ? 2 : **rest != '\0';
		const char *colon = start;
		while (colon < end &&
		       !(*colon == ':' && (colon + 1 == end || isblank((uint8_t)colon[1]))))
			colon++;
		*line = (struct flink_line){
			line->number + 1, strspn(start, " \t"), unquoted(trimmed(start, colon)),
			trimmed(colon + (colon < end), end), colon < end};
		if (line->key.size > 0)
			return true;
	}
	return false;
}

// Whether it has keys, and none of them leads to nested ones.
static bool is_flat(const char *text) {
	bool has_keys = false;
	size_t parent_indent = SIZE_MAX; // of the line before, if that is a key without a value
	for (struct flink_line line = {0}; next_line(&text, &line);) {
		const char *value = line.value.data;
		if (line.indent > parent_indent || *(const char *)line.key.data == '{' ||
		    (line.value.size > 0 && *value == '{' &&
		     memmem(value, line.value.size, ": ", 2) != NULL))
			return false;
		has_keys |= line.has_separator;
		parent_indent = line.has_separator && line.value.size == 0 ? line.indent : SIZE_MAX;
	}
	return has_keys;
}

static char *copy_text(struct loader *loader, struct weir_bytes text) {
	return loader_print(loader, "%.*s", (int)text.size, (const char *)text.data);
}

static int add_line(
	struct loader *loader, const char *path, const struct flink_line *line,
	struct doc_node *map) {
	origin where = loader_print(loader, "%s:%zu", path, line->number);
	char *key = where != NULL ? copy_text(loader, line->key) : NULL;
	if (key == NULL)
		return -1;
	if (line->has_separator)
		return line->value.size == 0
			? 0
			: loader_put(
				  loader, map, key, copy_text(loader, unquoted(line->value)),
				  where);
	// Only the key is kept, for messages, since what follows it may be a password.
	struct doc_node *doc = loader_alloc(loader, 1, sizeof(*doc));
	if (doc == NULL)
		return -1;
	key[strcspn(key, ":= ")] = '\0';
	*doc = (struct doc_node){DOC_EMPTY, key, .origin = where};
	doc_put(map, doc);
	return 0;
}

static struct doc_node *read_lines(struct loader *loader, const char *path, const char *text) {
	struct doc_node *map = loader_alloc(loader, 1, sizeof(*map));
	uint32_t count = 0;
	for (struct flink_line line = {0}; map != NULL && next_line(&text, &line);) {
		if (++count > DOCUMENT_KEYS_MAX) {
			weir_reject(
				loader->error, "%s:%zu: the limit is %d keys", path, line.number,
				DOCUMENT_KEYS_MAX);
			return NULL;
		}
		if (add_line(loader, path, &line, map) < 0)
			return NULL;
	}
	return map;
}

static struct doc_node *
read_yaml(struct loader *loader, const char *path, const char *text, size_t size) {
	const struct document_source source = {path, text, .last_key_wins = true, .size = size};
	struct doc_node *map = document_read(&source, &loader->job->memory, loader->error);
	if (map != NULL && map->kind != DOC_MAP && map->kind != DOC_EMPTY) {
		weir_reject(
			loader->error, "%s: a Flink configuration is lines of \"key: value\"",
			map->origin);
		return NULL;
	}
	return map != NULL && doc_flatten(map, &loader->job->memory, loader->error) == 0 ? map
											 : NULL;
}

// Flink goes by the file's name. Under any other name, a flat file that is not YAML is read as
// lines.
struct doc_node *flink_file_read(struct loader *loader, const char *path) {
	size_t size = 0;
	char *text = document_load(path, &size, loader->error);
	if (text == NULL)
		return NULL;
	const char *lines = text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
	bool may_be_lines = strcmp(basename(path), "config.yaml") != 0 && strlen(text) == size &&
		is_flat(lines);
	struct doc_node *map = NULL;
	if (!may_be_lines || strcmp(basename(path), "flink-conf.yaml") != 0)
		map = read_yaml(loader, path, text, size);
	if (map == NULL && may_be_lines) {
		*loader->error = (struct weir_error){0};
		map = read_lines(loader, path, lines);
	}
	free(text);
	return map;
}
