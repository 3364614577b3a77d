#include "control/job/document.h"

#include <string.h>

struct doc_node *doc_get(const struct doc_node *map, const char *key) {
	for (struct doc_node *doc = map->first; doc != NULL; doc = doc->next)
		if (doc->key != NULL && strcmp(doc->key, key) == 0)
			return doc;
	return NULL;
}

struct doc_node *doc_remove(struct doc_node *map, const char *key) {
	struct doc_node *doc = doc_get(map, key);
	if (doc == NULL)
		return NULL;
	struct doc_node **link = &map->first;
	while (*link != doc)
		link = &(*link)->next;
	*link = doc->next;
	doc->next = NULL;
	return doc;
}

void doc_put(struct doc_node *map, struct doc_node *doc) {
	doc_remove(map, doc->key);
	struct doc_node **link = &map->first;
	while (*link != NULL)
		link = &(*link)->next;
	*link = doc;
	doc->next = NULL;
}

uint32_t doc_count(const struct doc_node *parent) {
	uint32_t count = 0;
	for (const struct doc_node *doc = parent->first; doc != NULL; doc = doc->next)
		count++;
	return count;
}

int doc_require_text(const struct doc_node *doc, struct weir_error *error) {
	const char *name = doc->key != NULL ? doc->key : "this entry";
	if (doc->kind == DOC_EMPTY)
		return weir_reject(error, "%s: %s has no value", doc->origin, name);
	if (doc->kind != DOC_TEXT)
		return weir_reject(
			error, "%s: %s takes one value, not a %s", doc->origin, name,
			doc->kind == DOC_LIST ? "list" : "mapping");
	return 0;
}

int doc_flatten(struct doc_node *map, struct job_memory **memory, struct weir_error *error) {
	for (struct doc_node **link = &map->first; *link != NULL;) {
		struct doc_node *group = *link;
		if (group->kind != DOC_MAP) {
			link = &group->next;
			continue;
		}
		struct doc_node **end = &group->first;
		for (; *end != NULL; end = &(*end)->next) {
			(*end)->key = memory_print(
				memory, error, "%.*s.%s", DOCUMENT_KEY_SIZE_MAX, group->key,
				(*end)->key);
			if ((*end)->key == NULL)
				return -1;
		}
		*end = group->next;
		*link = group->first;
	}
	return 0;
}
