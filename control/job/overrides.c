// -D key=value, applied to the tree before anything in it is interpreted.
#include "control/job/loader.h"
#include "dataplane/format/text.h"

#include <string.h>

// A list may be given as "a,b" or as "[a, b]".
static int put_list(
	struct loader *loader, struct doc_node *map, const char *key, const char *text,
	origin where) {
	struct document_source source = {where, text, .one_line = true};
	if (text[0] != '[')
		source.text = loader_print(loader, "[%s]", text);
	struct doc_node *list = source.text == NULL
		? NULL
		: document_read(&source, &loader->job->memory, loader->error);
	if (list == NULL)
		return -1;
	list->key = key;
	doc_put(map, list);
	return 0;
}

// An empty value takes the key away, which brings its default back.
static int
put(struct loader *loader, struct doc_node *map, const char *key, const char *text, origin where) {
	if (text[0] != '\0')
		return loader_put(loader, map, key, text, where);
	doc_remove(map, key);
	return 0;
}

// `path` is KEY.INNER, where KEY holds a mapping.
static int put_in_mapping(
	struct loader *loader, struct doc_node *entry, char *path, const char *text, origin where) {
	const char *key = strsep(&path, ".");
	struct doc_node *map = doc_get(entry, key);
	if (map == NULL || map->kind == DOC_EMPTY) {
		if ((map = loader_alloc(loader, 1, sizeof(*map))) == NULL)
			return -1;
		*map = (struct doc_node){DOC_MAP, key, .origin = where};
		doc_put(entry, map);
	}
	if (map->kind != DOC_MAP)
		return weir_reject(loader->error, "%s: %s is not a mapping", where, key);
	if (doc_flatten(map, &loader->job->memory, loader->error) < 0)
		return -1;
	return put(loader, map, path, text, where);
}

// The dot in `path` that follows the longest name of an entry; failing that, the last one.
static char *end_of_name(struct loader *loader, const char *what, char *path) {
	char *last = strrchr(path, '.');
	for (char *dot = last; dot != NULL; dot = memrchr(path, '.', dot - path)) {
		uint32_t position = 0;
		struct loader quiet = *loader;
		quiet.error = &(struct weir_error){0};
		*dot = '\0';
		bool found = loader_find_entry(&quiet, what, path, "", &position) != NULL;
		*dot = '.';
		if (found)
			return dot;
	}
	return last;
}

// `path` is NAME.KEY or NAME.KEY.INNER. Only KEY holds no dots.
static int
put_in_entry(struct loader *loader, const char *what, char *path, const char *text, origin where) {
	char *key = end_of_name(loader, what, path);
	if (key == NULL)
		return weir_reject(loader->error, "%s: write %ss.NAME.KEY=VALUE", where, what);
	*key++ = '\0';
	uint32_t position = 0;
	struct doc_node *entry = loader_find_entry(loader, what, path, where, &position);
	if (entry == NULL)
		return -1;
	if (strchr(key, '.') != NULL)
		return put_in_mapping(loader, entry, key, text, where);
	if (strcmp(key, "name") == 0)
		return weir_reject(loader->error, "%s: a %s cannot be renamed", where, what);
	if (text[0] != '\0' && (strcmp(key, "from") == 0 || strcmp(key, "nodes") == 0))
		return put_list(loader, entry, key, text, where);
	return put(loader, entry, key, text, where);
}

static int apply(struct loader *loader, const char *override) {
	char *key = loader_print(loader, "%s", override);
	if (key == NULL)
		return -1;
	char *text = strchr(key, '=');
	if (text == NULL)
		return weir_reject(
			loader->error, "-D %.*s: write -D key=value", (int)strcspn(key, ": "), key);
	*text++ = '\0';
	// The value stays out of messages, since it may hold a password.
	origin where = loader_print(loader, "-D %.300s", key);
	if (where == NULL)
		return -1;
	if (strcmp(key, "name") == 0)
		return put(loader, loader->root, key, text, where);
	if (text_after(key, "nodes.") != NULL)
		return put_in_entry(loader, "node", text_after(key, "nodes."), text, where);
	if (text_after(key, "stages.") != NULL)
		return put_in_entry(loader, "stage", text_after(key, "stages."), text, where);
	if (text_after(key, "settings.") != NULL)
		key = text_after(key, "settings.");
	if (setting_find(key, loader->error) == NULL)
		return error_prefix(loader->error, "%s", where);
	return put(loader, loader->settings, key, text, where);
}

int overrides_apply(struct loader *loader) {
	for (size_t i = 0; i < loader->source->override_count; i++)
		if (apply(loader, loader->source->overrides[i]) < 0)
			return -1;
	return 0;
}
