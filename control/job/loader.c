#include "control/job/loader.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *loader_alloc(struct loader *loader, size_t count, size_t size) {
	return memory_alloc(&loader->job->memory, count * size, loader->error);
}

int loader_put(
	struct loader *loader, struct doc_node *map, const char *key, const char *text,
	origin where) {
	struct doc_node *doc = text == NULL ? NULL : loader_alloc(loader, 1, sizeof(*doc));
	if (doc == NULL)
		return -1;
	*doc = (struct doc_node){DOC_TEXT, key, text, where};
	doc_put(map, doc);
	return 0;
}

static const char *resolve(struct loader *loader, const char *path) {
	const char *home = getenv("HOME");
	if (path[0] == '/' || strcmp(path, "-") == 0)
		return path;
	if (strncmp(path, "~/", 2) == 0 && home != NULL)
		return loader_print(loader, "%s%s", home, path + 1);
	return loader_print(loader, "%s/%s", loader->folder, path);
}

// Without a space after its colon a name runs into its value, which may be a password.
static int reject_valueless(struct loader *loader, const struct doc_node *doc) {
	int size = (int)strcspn(doc->key, ":= ");
	if (doc->key[size] == '\0')
		return doc_require_text(doc, loader->error);
	return weir_reject(
		loader->error, "%s: \"%.*s\" needs %s", doc->origin, size, doc->key,
		doc->key[size] == ':' ? "a space after the colon" : "a colon and a space");
}

static int
read_pairs(struct loader *loader, const struct doc_node *doc, struct option_value *value) {
	if (doc->kind != DOC_MAP && doc->kind != DOC_EMPTY)
		return weir_reject(
			loader->error, "%s: %s takes a mapping: {NAME: VALUE, ...}", doc->origin,
			doc->key);
	struct doc_node flat = *doc;
	if (doc_flatten(&flat, &loader->job->memory, loader->error) < 0)
		return -1;
	struct weir_pair *pair = loader_alloc(loader, doc_count(&flat) + 1, sizeof(*pair));
	if ((value->pairs = pair) == NULL)
		return -1;
	for (const struct doc_node *entry = flat.first; entry != NULL; entry = entry->next) {
		if (entry->kind == DOC_EMPTY)
			return reject_valueless(loader, entry);
		if (doc_require_text(entry, loader->error) < 0)
			return -1;
		*pair++ = (struct weir_pair){entry->key, entry->text};
	}
	*pair = (struct weir_pair){0};
	return 0;
}

int loader_value(
	struct loader *loader, const struct weir_option *option, const struct doc_node *doc,
	struct option_value *value) {
	*value = (struct option_value){.origin = doc != NULL ? doc->origin : NULL};
	if (option->type == WEIR_MAPPING)
		return doc != NULL ? read_pairs(loader, doc, value) : 0;
	if (doc != NULL && doc_require_text(doc, loader->error) < 0)
		return -1;
	const char *text = doc != NULL ? doc->text : option->fallback;
	if (text == NULL)
		return 0;
	if (value_parse(option, text, value, loader->error) < 0)
		return error_prefix(loader->error, "%s", doc != NULL ? doc->origin : "the default");
	if (option->type == WEIR_PATH)
		value->text = resolve(loader, text);
	return value->text == NULL ? -1 : 0;
}

int loader_values(
	struct loader *loader, const struct doc_node *map, const char *what,
	const struct weir_option *options, struct option_value *values) {
	for (size_t i = 0; i < option_count(options); i++) {
		const struct doc_node *doc = doc_get(map, options[i].name);
		if (doc == NULL && options[i].required)
			return weir_reject(
				loader->error, "%s: %s needs \"%s\"", map->origin, what,
				options[i].name);
		if (loader_value(loader, &options[i], doc, &values[i]) < 0)
			return -1;
	}
	return 0;
}

int loader_check_keys(
	struct loader *loader, const struct doc_node *map, const struct weir_option *options,
	const struct weir_option *more) {
	for (const struct doc_node *doc = map->first; doc != NULL; doc = doc->next) {
		struct nearest nearest = {.typed = doc->key};
		// As in Compose files, x- keys at the top are a place for anchors.
		if (map == loader->root && strncmp(doc->key, "x-", 2) == 0)
			continue;
		if (option_find(options, &nearest) >= 0 || option_find(more, &nearest) >= 0)
			continue;
		if (doc->kind == DOC_EMPTY && strpbrk(doc->key, ":=") != NULL)
			return reject_valueless(loader, doc);
		reject_unknown(loader->error, "key", &nearest);
		return error_prefix(loader->error, "%s", doc->origin);
	}
	return 0;
}

int loader_reject_missing(
	struct loader *loader, const struct doc_node *map, const char *what, const char *key) {
	struct nearest nearest = {.typed = key};
	for (const struct doc_node *doc = map->first; doc != NULL; doc = doc->next)
		nearest_offer(&nearest, doc->key);
	if (nearest.best == NULL || nearest.distance > 1)
		return weir_reject(
			loader->error, "%s: this %s needs \"%s\"", map->origin, what, key);
	reject_unknown(loader->error, "key", &(struct nearest){nearest.best, key});
	return error_prefix(loader->error, "%s", doc_get(map, nearest.best)->origin);
}

int loader_check_entries(
	struct loader *loader, const struct doc_node *list, const char *what, uint32_t limit) {
	struct weir_error *error = loader->error;
	if (list == NULL || list->kind == DOC_EMPTY)
		return 0;
	if (list->kind != DOC_LIST)
		return weir_reject(
			error, "%s: %ss must be a list, with \"- \" before each %s", list->origin,
			what, what);
	if (doc_count(list) > limit)
		return weir_reject(error, "%s: the limit is %u %ss", list->origin, limit, what);
	for (const struct doc_node *entry = list->first; entry != NULL; entry = entry->next) {
		if (entry->kind != DOC_MAP)
			return weir_reject(
				error, "%s: a %s must be a mapping: {name: NAME, ...}",
				entry->origin, what);
		const struct doc_node *name = doc_get(entry, "name");
		if (name == NULL)
			return loader_reject_missing(loader, entry, what, "name");
		if (doc_require_text(name, error) < 0)
			return -1;
		if (name->text[0] == '\0' || strlen(name->text) > STAGE_NAME_MAX)
			return weir_reject(
				error, "%s: a name takes 1 to %d bytes", name->origin,
				STAGE_NAME_MAX);
		for (const struct doc_node *other = list->first; other != entry;
		     other = other->next)
			if (strcmp(doc_get(other, "name")->text, name->text) == 0)
				return weir_reject(
					error, "%s: duplicate %s name \"%s\", first at %s",
					name->origin, what, name->text, other->origin);
	}
	return 0;
}

struct doc_node *loader_find_entry(
	struct loader *loader, const char *what, const char *name, origin where,
	uint32_t *position) {
	char key[16];
	snprintf(key, sizeof(key), "%ss", what);
	const struct doc_node *list = doc_get(loader->root, key);
	struct doc_node *first = list != NULL ? list->first : NULL;
	*position = 0;
	for (struct doc_node *entry = first; entry != NULL; entry = entry->next, ++*position)
		if (strcmp(doc_get(entry, "name")->text, name) == 0)
			return entry;
	struct nearest nearest = {.typed = name};
	for (const struct doc_node *entry = first; entry != NULL; entry = entry->next)
		nearest_offer(&nearest, doc_get(entry, "name")->text);
	reject_unknown(loader->error, what, &nearest);
	error_prefix(loader->error, "%s", where);
	return NULL;
}

int loader_check_name(struct loader *loader, const struct doc_node *name, size_t limit) {
	if (doc_require_text(name, loader->error) < 0)
		return -1;
	size_t size = strspn(name->text, NAME_CHARACTERS);
	if (isalnum((uint8_t)name->text[0]) && name->text[size] == '\0' && size <= limit)
		return 0;
	return weir_reject(
		loader->error,
		"%s: the name \"%.256s\" must start with a letter or digit and hold at most %zu "
		"ASCII letters, digits, dots, dashes and underscores",
		name->origin, name->text, limit);
}
