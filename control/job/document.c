#include "control/job/document.h"

#include "control/job/yaml_errors.h"
#include "dataplane/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct yaml_reader {
	const struct document_source *source;
	struct job_memory **memory;
	struct weir_error *error;
	const char *text;
	size_t size;
	yaml_parser_t parser;
	yaml_event_t event;
	origin origin;        // of the event
	size_t line;          // that `origin` names
	const char *text_key; // of the last entry, if its value was text
	uint32_t node_count;
	uint32_t anchor_count;
	struct {
		const char *name;
		struct doc_node doc;
	} anchors[DOCUMENT_ANCHORS_MAX];
};

static int locate(struct yaml_reader *reader, size_t line) {
	if (reader->source->one_line)
		reader->origin = reader->source->name;
	else if (reader->origin == NULL || line != reader->line)
		reader->origin = memory_print(
			reader->memory, reader->error, "%s:%zu", reader->source->name, line + 1);
	reader->line = line;
	return reader->origin == NULL ? -1 : 0;
}

static int advance(struct yaml_reader *reader) {
	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return locate(reader, reader->event.start_mark.line);
	if (locate(reader, syntax_explain(&reader->parser, reader->text, reader->error)) < 0)
		return -1;
	return error_prefix(reader->error, "%s", reader->origin);
}

static struct doc_node *past_limit(struct yaml_reader *reader, int limit, const char *what) {
	weir_reject(reader->error, "%s: the limit is %d %s", reader->origin, limit, what);
	return NULL;
}

static struct doc_node *new_doc_node(struct yaml_reader *reader, int depth) {
	if (depth > DOCUMENT_DEPTH_MAX)
		return past_limit(reader, DOCUMENT_DEPTH_MAX, "levels of nesting");
	if (++reader->node_count > DOCUMENT_NODES_MAX)
		return past_limit(
			reader, DOCUMENT_NODES_MAX, "keys and values, with aliases expanded");
	return memory_alloc(reader->memory, sizeof(struct doc_node), reader->error);
}

static int copy_doc_node(
	struct yaml_reader *reader, struct doc_node *to, const struct doc_node *from, int depth) {
	*to = (struct doc_node){from->kind, from->key, from->text, from->origin};
	struct doc_node **link = &to->first;
	for (const struct doc_node *child = from->first; child != NULL; child = child->next) {
		*link = new_doc_node(reader, depth + 1);
		if (*link == NULL || copy_doc_node(reader, *link, child, depth + 1) < 0)
			return -1;
		link = &(*link)->next;
	}
	return 0;
}

static int read_alias(struct yaml_reader *reader, struct doc_node *doc, int depth) {
	const char *name = (const char *)reader->event.data.alias.anchor;
	for (uint32_t i = reader->anchor_count; i-- > 0;)
		if (strcmp(reader->anchors[i].name, name) == 0)
			return copy_doc_node(reader, doc, &reader->anchors[i].doc, depth);
	return weir_reject(
		reader->error, "%s: *%.256s is an alias without an anchor; quote it if it is text",
		reader->origin, name);
}

static int read_scalar(struct yaml_reader *reader, struct doc_node *doc) {
	const char *text = (const char *)reader->event.data.scalar.value;
	if (strlen(text) != reader->event.data.scalar.length)
		return weir_reject(reader->error, "%s: text cannot hold a NUL", reader->origin);
	bool blank = text[0] == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
	bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	doc->kind = blank && plain ? DOC_EMPTY : DOC_TEXT;
	doc->text = memory_print(reader->memory, reader->error, "%s", text);
	return doc->text == NULL ? -1 : 0;
}

static struct doc_node *read_doc_node(struct yaml_reader *reader, int depth);

static int read_list(struct yaml_reader *reader, struct doc_node *list, int depth) {
	list->kind = DOC_LIST;
	for (struct doc_node **link = &list->first;; link = &(*link)->next) {
		if (advance(reader) < 0)
			return -1;
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		*link = read_doc_node(reader, depth + 1);
		if (*link == NULL)
			return -1;
	}
}

static int add_entry(struct yaml_reader *reader, struct doc_node *map, struct doc_node *entry) {
	doc_put(map, entry);
	if (doc_count(map) <= DOCUMENT_KEYS_MAX)
		return 0;
	past_limit(reader, DOCUMENT_KEYS_MAX, "keys in one mapping");
	return -1;
}

// Gives `map` the keys that it lacks from the value of "<<": a mapping, or a list of them.
static int merge(struct yaml_reader *reader, struct doc_node *map, const struct doc_node *from) {
	if (from->kind != DOC_MAP && from->kind != DOC_LIST)
		return weir_reject(reader->error, "%s: << needs a mapping", from->origin);
	for (struct doc_node *entry = from->first, *next = NULL; entry != NULL; entry = next) {
		next = entry->next;
		if (from->kind == DOC_LIST) {
			if (merge(reader, map, entry) < 0)
				return -1;
		} else if (doc_get(map, entry->key) == NULL && add_entry(reader, map, entry) < 0) {
			return -1;
		}
	}
	return 0;
}

// `before` is the previous entry's key if only a comma separates its value from this entry, and
// otherwise NULL. That is how an unquoted value with a comma in it looks.
static int
read_entry(struct yaml_reader *reader, struct doc_node *map, const char *before, int depth) {
	const struct doc_node *key = read_doc_node(reader, depth);
	if (key == NULL)
		return -1;
	if (key->text == NULL || strlen(key->text) > DOCUMENT_KEY_SIZE_MAX)
		return weir_reject(
			reader->error, "%s: a key must be text of at most %d bytes", key->origin,
			DOCUMENT_KEY_SIZE_MAX);
	const struct doc_node *earlier = doc_get(map, key->text);
	if (earlier != NULL && !reader->source->last_key_wins)
		return weir_reject(
			reader->error, "%s: duplicate key \"%s\", first at %s", key->origin,
			key->text, earlier->origin);
	struct doc_node *entry = advance(reader) < 0 ? NULL : read_doc_node(reader, depth);
	if (entry == NULL)
		return -1;
	if (before != NULL && entry->kind == DOC_EMPTY)
		return weir_reject(
			reader->error,
			"%s: a comma ends the value of %s inside { }; put it in quotes",
			key->origin, before);
	entry->key = key->text;
	reader->text_key = entry->kind == DOC_TEXT ? entry->key : NULL;
	entry->origin = key->origin;
	return add_entry(reader, map, entry);
}

static int read_map(struct yaml_reader *reader, struct doc_node *map, int depth) {
	map->kind = DOC_MAP;
	reader->text_key = NULL;
	for (;;) {
		const yaml_mark_t end = reader->event.end_mark;
		if (advance(reader) < 0)
			return -1;
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			break;
		const yaml_mark_t start = reader->event.start_mark;
		const bool joined = start.line == end.line && start.column == end.column + 1;
		if (read_entry(reader, map, joined ? reader->text_key : NULL, depth + 1) < 0)
			return -1;
	}
	const struct doc_node *merged = doc_remove(map, "<<");
	return merged == NULL ? 0 : merge(reader, map, merged);
}

static const yaml_char_t *anchor_of(const yaml_event_t *event) {
	if (event->type == YAML_SCALAR_EVENT)
		return event->data.scalar.anchor;
	if (event->type == YAML_SEQUENCE_START_EVENT)
		return event->data.sequence_start.anchor;
	return event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor : NULL;
}

static int read_content(struct yaml_reader *reader, struct doc_node *doc, int depth) {
	switch (reader->event.type) {
	case YAML_ALIAS_EVENT:
		return read_alias(reader, doc, depth);
	case YAML_SEQUENCE_START_EVENT:
		return read_list(reader, doc, depth);
	case YAML_MAPPING_START_EVENT:
		return read_map(reader, doc, depth);
	default:
		return read_scalar(reader, doc);
	}
}

// Reads the YAML node that starts at the current event and stops on its last one.
static struct doc_node *read_doc_node(struct yaml_reader *reader, int depth) {
	struct doc_node *doc = new_doc_node(reader, depth);
	if (doc == NULL)
		return NULL;
	doc->origin = reader->origin;
	const char *anchor = (const char *)anchor_of(&reader->event);
	if (anchor != NULL) {
		anchor = memory_print(reader->memory, reader->error, "%s", anchor);
		if (anchor == NULL)
			return NULL;
	}
	if (read_content(reader, doc, depth) < 0)
		return NULL;
	if (anchor == NULL)
		return doc;
	// An anchor is known only once it is complete, so nothing can contain itself.
	if (reader->anchor_count == DOCUMENT_ANCHORS_MAX)
		return past_limit(reader, DOCUMENT_ANCHORS_MAX, "anchors");
	reader->anchors[reader->anchor_count].name = anchor;
	struct doc_node *kept = &reader->anchors[reader->anchor_count++].doc;
	if (copy_doc_node(reader, kept, doc, depth) < 0)
		return NULL;
	kept->key = NULL;
	return doc;
}

static struct doc_node *read_stream(struct yaml_reader *reader) {
	struct doc_node *root = new_doc_node(reader, 0);
	if (root == NULL || advance(reader) < 0)
		return NULL;
	root->origin = reader->origin;
	while (advance(reader) == 0) {
		if (reader->event.type == YAML_STREAM_END_EVENT)
			return root;
		struct doc_node *doc = advance(reader) < 0 ? NULL : read_doc_node(reader, 0);
		if (doc == NULL || advance(reader) < 0)
			return NULL;
		if (doc->kind != DOC_EMPTY && root->kind != DOC_EMPTY) {
			weir_reject(
				reader->error, "%s: a second YAML document starts here",
				doc->origin);
			return NULL;
		}
		root = doc->kind == DOC_EMPTY ? root : doc;
	}
	return NULL;
}

static int check_size(const char *name, size_t size, struct weir_error *error) {
	return size > DOCUMENT_SIZE_MAX
		? weir_reject(error, "%s: the file is over the limit of 1 MiB", name)
		: 0;
}

// Reads one byte past the limit, so that an endless file is refused too.
char *document_load(const char *path, size_t *size, struct weir_error *error) {
	char *text = calloc(DOCUMENT_SIZE_MAX + 2, 1);
	FILE *file = text == NULL ? NULL : fopen(path, "re");
	if (file != NULL)
		*size = fread(text, 1, DOCUMENT_SIZE_MAX + 1, file);
	int result = 0;
	if (file == NULL || ferror(file))
		result = weir_reject(error, "cannot read %s: %s", path, strerror(errno));
	else
		result = check_size(path, *size, error);
	if (result < 0) {
		free(text);
		text = NULL;
	}
	if (file != NULL)
		fclose(file);
	return text;
}

struct doc_node *document_read(
	const struct document_source *source, struct job_memory **memory,
	struct weir_error *error) {
	struct yaml_reader reader = {source, memory, error, source->text};
	char *content = NULL;
	if (source->text != NULL)
		reader.size = source->size > 0 ? source->size : strlen(source->text);
	else
		reader.text = content = document_load(source->name, &reader.size, error);
	if (reader.text == NULL || check_size(source->name, reader.size, error) < 0)
		return NULL;
	struct doc_node *root = NULL;
	if (!yaml_parser_initialize(&reader.parser)) {
		error_no_memory(error);
	} else {
		yaml_parser_set_input_string(
			&reader.parser, (const uint8_t *)reader.text, reader.size);
		root = read_stream(&reader);
		yaml_event_delete(&reader.event);
		yaml_parser_delete(&reader.parser);
	}
	free(content);
	return root;
}
