#include "drivers/connectors/postgres/rows.h"

#include "dataplane/format/text.h"
#include "drivers/connectors/files/write/render.h"

// What follows the backslash, for the bytes that need one. The server refuses \0 with its row.
static const uint8_t escapes[256] = {
	['\0'] = '0', ['\n'] = 'n', ['\r'] = 'r', [','] = ',', ['\\'] = '\\'};

static bool is_one_column(const struct description *description) {
	return description->content == CONTENT_KEY_LINES || description->content == CONTENT_LINES ||
		description->content == CONTENT_JSON_LINES;
}

static uint8_t *put_escaped(uint8_t *to, uint8_t byte) {
	if (escapes[byte] == 0) {
		*to++ = byte;
		return to;
	}
	*to++ = '\\';
	*to++ = escapes[byte];
	// Three octal digits, so that a digit after it stays one.
	return byte == '\0' ? mempcpy(to, "00", 2) : to;
}

// Of one byte.
#define ESCAPED_MAX 4

static void append_line(struct buffer *rows, struct weir_bytes line) {
	uint8_t *to = buffer_extend(rows, line.size * ESCAPED_MAX + 1);
	if (to == NULL)
		return;
	for (size_t i = 0; i < line.size; i++)
		to = put_escaped(to, ((const uint8_t *)line.data)[i]);
	*to++ = '\n';
	rows->size = to - rows->data;
}

static bool holds(struct weir_bytes text, uint8_t byte) {
	return memchr(text.data, byte, text.size) != NULL;
}

// Rewrites RFC 4180 rows. For names, a NUL follows each field and nothing is escaped.
static void append_csv(struct buffer *out, struct weir_bytes csv, bool names) {
	const uint8_t *from = csv.data;
	uint8_t *to = buffer_extend(out, csv.size * ESCAPED_MAX);
	if (to == NULL)
		return;
	bool quoted = false;
	for (size_t i = 0; i < csv.size; i++) {
		bool doubled = quoted && from[i] == '"' && i + 1 < csv.size && from[i + 1] == '"';
		if (from[i] == '"' && !doubled)
			quoted = !quoted;
		else if (!quoted && (from[i] == ',' || from[i] == '\n'))
			*to++ = names ? '\0' : from[i];
		else if (names)
			*to++ = from[i];
		else
			to = put_escaped(to, from[i]);
		i += doubled;
	}
	out->size = to - out->data;
}

int rows_name_columns(
	const struct description *description, struct buffer *names, struct weir_error *error) {
	if (description->content == CONTENT_BYTES)
		return weir_reject(error, "format 'bytes' has no rows to put in a table");
	if (is_one_column(description)) {
		buffer_append(names, "line", sizeof("line"));
		return 0;
	}
	struct buffer header = {0};
	render_header(description, &header);
	append_csv(names, buffer_bytes(&header), true);
	names->failed |= header.failed;
	buffer_free(&header);
	return 0;
}

void rows_append(
	const struct description *description, const struct weir_batch *batch,
	struct buffer *scratch, struct buffer *rows) {
	if (is_one_column(description)) {
		for (uint32_t i = 0; i < batch->count; i++)
			append_line(rows, render_line(description, weir_batch_at(batch, i)));
		return;
	}
	scratch->size = 0;
	render_records(description, batch, scratch);
	struct weir_bytes csv = buffer_bytes(scratch);
	if (csv.size == 0)
		return;
	if (holds(csv, '"') || holds(csv, '\\') || holds(csv, '\r') || holds(csv, '\0'))
		append_csv(rows, csv, false);
	else
		buffer_append(rows, csv.data, csv.size);
}

struct weir_bytes rows_line(struct weir_bytes rows, uint64_t number) {
	for (const uint8_t *end; rows.size > 0 && (end = memchr(rows.data, '\n', rows.size));) {
		size_t size = end - (const uint8_t *)rows.data;
		const uint8_t *line = bytes_take(&rows, size + 1);
		if (--number == 0)
			return (struct weir_bytes){line, size};
	}
	return text_of("");
}
