#include "drivers/connectors/elasticsearch/documents.h"

#include "dataplane/format/text.h"
#include "drivers/connectors/rows/rows.h"

#include <stdio.h>

#define BEFORE_ID "{\"create\":{\"_id\":\""

enum { NUMBER_SIZE = 6, ID_SIZE = sizeof(((struct document_head *)0)->series) + NUMBER_SIZE };

// The server stores an id in base64url as the bytes that it stands for. Those rise from one row to
// the next, which makes it cheap to see that an id is new.
static void append_id(struct buffer *body, const struct document_head *head, uint64_t index) {
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
	uint8_t id[ID_SIZE];
	memcpy(id, head->series, sizeof(head->series));
	for (size_t i = 0; i < NUMBER_SIZE; i++)
		id[ID_SIZE - 1 - i] = (head->first_number + index) >> 8 * i;
	char text[ID_SIZE / 3 * 4];
	for (size_t i = 0; i < sizeof(text); i++) {
		const uint8_t *three = id + i / 4 * 3;
		text[i] =
			digits[(three[0] << 16 | three[1] << 8 | three[2]) >> (18 - i % 4 * 6) &
		               63];
	}
	buffer_append(body, text, sizeof(text));
}

static void append_string(struct buffer *body, struct weir_bytes text) {
	const uint8_t *from = text.data;
	size_t done = 0;
	buffer_append(body, "\"", 1);
	for (size_t i = 0; i < text.size; i++) {
		if (from[i] >= ' ' && from[i] != '"' && from[i] != '\\')
			continue;
		char escape[8];
		buffer_append(body, from + done, i - done);
		buffer_append(body, escape, snprintf(escape, sizeof(escape), "\\u%04x", from[i]));
		done = i + 1;
	}
	if (done < text.size)
		buffer_append(body, from + done, text.size - done);
	buffer_append(body, "\"", 1);
}

static void append_fields(
	struct buffer *body, bool ends_in_number, struct weir_bytes names, struct weir_bytes row,
	struct buffer *field) {
	bool ends_row = false;
	for (const char *lead = "{"; !ends_row && names.size > 0; lead = ",") {
		struct weir_bytes name = {names.data, strnlen(names.data, names.size)};
		bytes_take(&names, name.size + 1);
		text_append(body, lead);
		append_string(body, name);
		text_append(body, ":");
		field->size = 0;
		bool is_null = !rows_take_field(&row, field, &ends_row);
		bool is_number = ends_row && ends_in_number;
		if (is_null || (is_number && field->size == 0))
			text_append(body, "null");
		else if (is_number)
			buffer_append(body, field->data, field->size);
		else
			append_string(body, buffer_bytes(field));
	}
	body->failed |= field->failed;
	text_append(body, "}");
}

void document_append(
	struct buffer *body, const struct document_head *head, uint64_t index,
	struct weir_bytes names, struct weir_bytes row, struct buffer *scratch) {
	text_append(body, BEFORE_ID);
	append_id(body, head, index);
	text_append(body, "\"}}\n");
	size_t start = body->size;
	if (head->shape != SHAPE_JSON) {
		append_fields(body, head->shape == SHAPE_TOTAL, names, row, scratch);
	} else if (!rows_take_field(&row, body, &(bool){false}) || body->size == start) {
		// The server would pass over an empty line, and take the next action for the
		// document.
		text_append(body, "null");
	}
	// In JSON a line end can only be white space, and here it would end the document.
	for (uint8_t *end;
	     !body->failed && (end = memchr(body->data + start, '\n', body->size - start)) != NULL;)
		*end = ' ';
	text_append(body, "\n");
}

struct weir_bytes document_id(const uint8_t *lines) {
	return (struct weir_bytes){lines + strlen(BEFORE_ID), (size_t)ID_SIZE / 3 * 4};
}
