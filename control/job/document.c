#include "control/job/document.h"

#include "control/job/syntax.h"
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
	uint32_t items;
	uint32_t anchor_count;
	struct {
		const char *name;
		struct item item;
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

static struct item *past_limit(struct yaml_reader *reader, int limit, const char *what) {
	weir_reject(reader->error, "%s: the limit is %d %s", reader->origin, limit, what);
	return NULL;
}

static struct item *new_item(struct yaml_reader *reader, int depth) {
	if (depth > DOCUMENT_DEPTH_MAX)
		return past_limit(reader, DOCUMENT_DEPTH_MAX, "levels of nesting");
	if (++reader->items > DOCUMENT_ITEMS_MAX)
		return past_limit(
			reader, DOCUMENT_ITEMS_MAX, "keys and values, with aliases expanded");
	return memory_take(reader->memory, sizeof(struct item), reader->error);
}

static int
copy_item(struct yaml_reader *reader, struct item *to, const struct item *from, int depth) {
	*to = (struct item){from->kind, from->key, from->text, from->origin};
	struct item **link = &to->first;
	for (const struct item *child = from->first; child != NULL; child = child->next) {
		*link = new_item(reader, depth + 1);
		if (*link == NULL || copy_item(reader, *link, child, depth + 1) < 0)
			return -1;
		link = &(*link)->next;
	}
	return 0;
}

static int read_alias(struct yaml_reader *reader, struct item *item, int depth) {
	const char *name = (const char *)reader->event.data.alias.anchor;
	for (uint32_t i = reader->anchor_count; i-- > 0;)
		if (strcmp(reader->anchors[i].name, name) == 0)
			return copy_item(reader, item, &reader->anchors[i].item, depth);
	return weir_reject(
		reader->error, "%s: *%.256s is an alias without an anchor; quote it if it is text",
		reader->origin, name);
}

static int read_scalar(struct yaml_reader *reader, struct item *item) {
	const char *text = (const char *)reader->event.data.scalar.value;
	if (strlen(text) != reader->event.data.scalar.length)
		return weir_reject(reader->error, "%s: text cannot hold a NUL", reader->origin);
	bool blank = text[0] == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
	bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	item->kind = blank && plain ? ITEM_EMPTY : ITEM_TEXT;
	item->text = memory_print(reader->memory, reader->error, "%s", text);
	return item->text == NULL ? -1 : 0;
}

static struct item *read_item(struct yaml_reader *reader, int depth);

static int read_list(struct yaml_reader *reader, struct item *list, int depth) {
	list->kind = ITEM_LIST;
	for (struct item **link = &list->first;; link = &(*link)->next) {
		if (advance(reader) < 0)
			return -1;
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		*link = read_item(reader, depth + 1);
		if (*link == NULL)
			return -1;
	}
}

static int add_entry(struct yaml_reader *reader, struct item *map, struct item *entry) {
	item_put(map, entry);
	if (item_count(map) <= DOCUMENT_KEYS_MAX)
		return 0;
	past_limit(reader, DOCUMENT_KEYS_MAX, "keys in one mapping");
	return -1;
}

// Gives `map` the keys that it lacks from the value of "<<": a mapping, or a list of them.
static int merge(struct yaml_reader *reader, struct item *map, const struct item *from) {
	if (from->kind != ITEM_MAP && from->kind != ITEM_LIST)
		return weir_reject(reader->error, "%s: << needs a mapping", from->origin);
	for (struct item *entry = from->first, *next = NULL; entry != NULL; entry = next) {
		next = entry->next;
		if (from->kind == ITEM_LIST) {
			if (merge(reader, map, entry) < 0)
				return -1;
		} else if (item_get(map, entry->key) == NULL && add_entry(reader, map, entry) < 0) {
			return -1;
		}
	}
	return 0;
}

// `before` is the last entry's key if nothing but a comma lies between its text and this entry.
static int read_entry(struct yaml_reader *reader, struct item *map, const char *before, int depth) {
	const struct item *key = read_item(reader, depth);
	if (key == NULL)
		return -1;
	if (key->text == NULL || strlen(key->text) > DOCUMENT_KEY_SIZE_MAX)
		return weir_reject(
			reader->error, "%s: a key must be text of at most %d bytes", key->origin,
			DOCUMENT_KEY_SIZE_MAX);
	const struct item *earlier = item_get(map, key->text);
	if (earlier != NULL && !reader->source->last_key_wins)
		return weir_reject(
			reader->error, "%s: duplicate key \"%s\", first at %s", key->origin,
			key->text, earlier->origin);
	struct item *entry = advance(reader) < 0 ? NULL : read_item(reader, depth);
	if (entry == NULL)
		return -1;
	if (before != NULL && entry->kind == ITEM_EMPTY)
		return weir_reject(
			reader->error,
			"%s: a comma ends the value of %s inside { }; put it in quotes",
			key->origin, before);
	entry->key = key->text;
	reader->text_key = entry->kind == ITEM_TEXT ? entry->key : NULL;
	entry->origin = key->origin;
	return add_entry(reader, map, entry);
}

static int read_map(struct yaml_reader *reader, struct item *map, int depth) {
	map->kind = ITEM_MAP;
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
	const struct item *merged = item_remove(map, "<<");
	return merged == NULL ? 0 : merge(reader, map, merged);
}

static const yaml_char_t *anchor_of(const yaml_event_t *event) {
	if (event->type == YAML_SCALAR_EVENT)
		return event->data.scalar.anchor;
	if (event->type == YAML_SEQUENCE_START_EVENT)
		return event->data.sequence_start.anchor;
	return event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor : NULL;
}

static int read_content(struct yaml_reader *reader, struct item *item, int depth) {
	switch (reader->event.type) {
	case YAML_ALIAS_EVENT:
		return read_alias(reader, item, depth);
	case YAML_SEQUENCE_START_EVENT:
		return read_list(reader, item, depth);
	case YAML_MAPPING_START_EVENT:
		return read_map(reader, item, depth);
	default:
		return read_scalar(reader, item);
	}
}

// Reads the item that starts at the current event and stops on its last one.
static struct item *read_item(struct yaml_reader *reader, int depth) {
	struct item *item = new_item(reader, depth);
	if (item == NULL)
		return NULL;
	item->origin = reader->origin;
	const char *anchor = (const char *)anchor_of(&reader->event);
	if (anchor != NULL) {
		anchor = memory_print(reader->memory, reader->error, "%s", anchor);
		if (anchor == NULL)
			return NULL;
	}
	if (read_content(reader, item, depth) < 0)
		return NULL;
	if (anchor == NULL)
		return item;
	// An anchor is known only once it is complete, so nothing can contain itself.
	if (reader->anchor_count == DOCUMENT_ANCHORS_MAX)
		return past_limit(reader, DOCUMENT_ANCHORS_MAX, "anchors");
	reader->anchors[reader->anchor_count].name = anchor;
	struct item *kept = &reader->anchors[reader->anchor_count++].item;
	if (copy_item(reader, kept, item, depth) < 0)
		return NULL;
	kept->key = NULL;
	return item;
}

static struct item *read_stream(struct yaml_reader *reader) {
	struct item *root = new_item(reader, 0);
	if (root == NULL || advance(reader) < 0)
		return NULL;
	root->origin = reader->origin;
	while (advance(reader) == 0) {
		if (reader->event.type == YAML_STREAM_END_EVENT)
			return root;
		struct item *item = advance(reader) < 0 ? NULL : read_item(reader, 0);
		if (item == NULL || advance(reader) < 0)
			return NULL;
		if (item->kind != ITEM_EMPTY && root->kind != ITEM_EMPTY) {
			weir_reject(
				reader->error, "%s: a second YAML document starts here",
				item->origin);
			return NULL;
		}
		root = item->kind == ITEM_EMPTY ? root : item;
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

struct item *document_read(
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
	struct item *root = NULL;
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
