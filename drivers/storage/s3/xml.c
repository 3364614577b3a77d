#include "drivers/storage/s3/xml.h"

#include "dataplane/base/buffer.h"

#include <ctype.h>
#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct xml_reader {
	struct buffer path; // each name, and a slash
	struct buffer text;
	xml_visitor *visit;
	void *context;
};

static void open_element(void *data, const char *name, const char **attributes) {
	(void)attributes;
	struct xml_reader *walk = data;
	buffer_append(&walk->path, name, strlen(name));
	buffer_append(&walk->path, "/", 1);
	walk->text.size = 0;
}

static void add_text(void *data, const char *text, int size) {
	buffer_append(&((struct xml_reader *)data)->text, text, size);
}

static void close_element(void *data, const char *name) {
	struct xml_reader *walk = data;
	buffer_append(&walk->text, "", 1);
	if (walk->path.failed || walk->text.failed)
		return;
	walk->path.data[walk->path.size - 1] = '\0';
	walk->visit(walk->context, (char *)walk->path.data, (char *)walk->text.data);
	walk->path.size -= strlen(name) + 1;
	walk->text.size = 0;
}

bool xml_walk(struct weir_bytes document, xml_visitor *visit, void *context) {
	struct xml_reader walk = {.visit = visit, .context = context};
	// A server sends blanks to keep the connection alive while it completes an upload.
	while (document.size > 0 && isspace(*(const uint8_t *)document.data))
		bytes_take(&document, 1);
	XML_Parser parser = document.size <= INT_MAX ? XML_ParserCreate(NULL) : NULL;
	if (parser == NULL)
		return false;
	XML_SetUserData(parser, &walk);
	XML_SetElementHandler(parser, open_element, close_element);
	XML_SetCharacterDataHandler(parser, add_text);
	bool whole = XML_Parse(parser, document.data, (int)document.size, true) == XML_STATUS_OK &&
		!walk.path.failed && !walk.text.failed;
	XML_ParserFree(parser);
	buffer_free(&walk.path);
	buffer_free(&walk.text);
	return whole;
}

struct xml_search {
	const char *path;
	char *found;
};

static void keep_first(void *context, const char *path, const char *text) {
	struct xml_search *search = context;
	if (search->found == NULL && strcmp(path, search->path) == 0)
		search->found = strdup(text);
}

char *xml_text(struct weir_bytes document, const char *path) {
	struct xml_search search = {path};
	if (xml_walk(document, keep_first, &search))
		return search.found;
	free(search.found);
	return NULL;
}
