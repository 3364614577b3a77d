// A YAML file as a tree that remembers where each part was written. Aliases and merge keys are
// expanded into copies, so any part can be changed by itself.
#pragma once

#include "control/job/job_memory.h"
#include "dataplane/base/units.h"
#include "dataplane/graph/stage.h"

#define DOCUMENT_SIZE_MAX MIB
#define DOCUMENT_DEPTH_MAX 16
#define DOCUMENT_NODES_MAX 100000 // with aliases expanded
#define DOCUMENT_ANCHORS_MAX 256
#define DOCUMENT_KEYS_MAX 1024 // in one mapping
#define DOCUMENT_KEY_SIZE_MAX 255

enum doc_kind { DOC_EMPTY, DOC_TEXT, DOC_LIST, DOC_MAP };

struct doc_node {
	enum doc_kind kind;
	const char *key; // NULL unless it is in a mapping
	const char *text;
	origin origin;
	struct doc_node *first; // of a list or mapping
	struct doc_node *next;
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
struct doc_node *document_read(
	const struct document_source *source, struct job_memory **memory, struct weir_error *error);

// NULL if there is no such key.
struct doc_node *doc_get(const struct doc_node *map, const char *key);
// Takes the key's YAML node out of the mapping. NULL if there is none.
struct doc_node *doc_remove(struct doc_node *map, const char *key);
// Adds `doc` at the end, in place of any with the same key.
void doc_put(struct doc_node *map, struct doc_node *doc);
uint32_t doc_count(const struct doc_node *parent);
// Checks that the YAML node is one piece of text.
int doc_require_text(const struct doc_node *doc, struct weir_error *error);
// Replaces nested mappings by their entries under dotted keys, which may then repeat.
int doc_flatten(struct doc_node *map, struct job_memory **memory, struct weir_error *error);
