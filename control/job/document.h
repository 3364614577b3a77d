// A YAML file as a tree that remembers where each part was written. Aliases and merge keys are
// expanded into copies, so any part can be changed by itself.
#pragma once

#include "control/job/memory.h"
#include "dataplane/base/units.h"
#include "dataplane/graph/stage.h"

#define DOCUMENT_SIZE_MAX MIB
#define DOCUMENT_DEPTH_MAX 16
#define DOCUMENT_ITEMS_MAX 100000 // with aliases expanded
#define DOCUMENT_ANCHORS_MAX 256
#define DOCUMENT_KEYS_MAX 1024 // in one mapping
#define DOCUMENT_KEY_SIZE_MAX 255

enum item_kind { ITEM_EMPTY, ITEM_TEXT, ITEM_LIST, ITEM_MAP };

struct item {
	enum item_kind kind;
	const char *key; // NULL unless it is in a mapping
	const char *text;
	origin origin;
	struct item *first; // of a list or mapping
	struct item *next;
};

struct document_source {
	const char *name; // the file's path, which also leads each origin
	const char *text; // if not NULL, read in place of the file
	bool one_line;    // origins are just `name`
	bool last_key_wins;
	size_t size; // of `text`; 0 for up to its NUL
};

// A file's content and a NUL, to be freed. Refuses a file over the limit.
char *document_load(const char *path, size_t *size, struct weir_error *error);
struct item *document_read(
	const struct document_source *source, struct job_memory **memory, struct weir_error *error);

// NULL if there is no such key.
struct item *item_get(const struct item *map, const char *key);
// Takes the key's item out of the mapping. NULL if there is none.
struct item *item_remove(struct item *map, const char *key);
// Adds `item` at the end, in place of any with the same key.
void item_put(struct item *map, struct item *item);
uint32_t item_count(const struct item *parent);
// Checks that the item is one piece of text.
int item_require_text(const struct item *item, struct weir_error *error);
// Replaces nested mappings by their entries under dotted keys, which may then repeat.
int item_flatten(struct item *map, struct job_memory **memory, struct weir_error *error);
