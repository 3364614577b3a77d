#include "control/job/document.h"

#include <string.h>

struct item *item_get(const struct item *map, const char *key) {
	for (struct item *item = map->first; item != NULL; item = item->next)
		if (item->key != NULL && strcmp(item->key, key) == 0)
			return item;
	return NULL;
}

struct item *item_remove(struct item *map, const char *key) {
	struct item *item = item_get(map, key);
	if (item == NULL)
		return NULL;
	struct item **link = &map->first;
	while (*link != item)
		link = &(*link)->next;
	*link = item->next;
	item->next = NULL;
	return item;
}

void item_put(struct item *map, struct item *item) {
	item_remove(map, item->key);
	struct item **link = &map->first;
	while (*link != NULL)
		link = &(*link)->next;
	*link = item;
	item->next = NULL;
}

uint32_t item_count(const struct item *parent) {
	uint32_t count = 0;
	for (const struct item *item = parent->first; item != NULL; item = item->next)
		count++;
	return count;
}

int item_require_text(const struct item *item, struct weir_error *error) {
	const char *name = item->key != NULL ? item->key : "this entry";
	if (item->kind == ITEM_EMPTY)
		return weir_reject(error, "%s: %s has no value", item->origin, name);
	if (item->kind != ITEM_TEXT)
		return weir_reject(
			error, "%s: %s takes one value, not a %s", item->origin, name,
			item->kind == ITEM_LIST ? "list" : "mapping");
	return 0;
}

int item_flatten(struct item *map, struct job_memory **memory, struct weir_error *error) {
	for (struct item **link = &map->first; *link != NULL;) {
		struct item *group = *link;
		if (group->kind != ITEM_MAP) {
			link = &group->next;
			continue;
		}
		struct item **end = &group->first;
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
