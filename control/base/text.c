#include "control/base/text.h"

#include "dataplane/base/buffer.h"
#include "dataplane/format/text.h"

#include <stdarg.h>

// The length of the UTF-8 character at `text`, or 0 if it is not one.
static size_t decode(const uint8_t *text, size_t size, uint32_t *code) {
	const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : text[0] >= 0x80 ? 2 : 1;
	if (length > size || text_utf8_size((struct weir_bytes){text, length}) < length)
		return 0;
	*code = length == 1 ? text[0] : text[0] & 0x7fU >> length;
	for (size_t i = 1; i < length; i++)
		*code = *code << 6 | (text[i] & 0x3f);
	return length;
}

// These characters look like a space or like nothing, so they would hide a mistake in a name.
static bool is_invisible(uint32_t code) {
	return code == 0xa0 || code == 0x200b || code == 0xfeff;
}

static bool controls_terminal(uint32_t code) {
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
		(code >= 0x2066 && code <= 0x2069);
}

char *text_escape(char *to, size_t capacity, const char *text) {
	return text_escape_bytes(to, capacity, text, strlen(text));
}

char *text_escape_bytes(char *to, size_t capacity, const void *data, size_t left) {
	const char *text = data;
	size_t used = 0;
	while (left > 0) {
		char piece[16];
		uint32_t code = 0;
		size_t length = decode((const uint8_t *)text, left, &code);
		size_t size = length;
		if (length > 0 && !controls_terminal(code) && !is_invisible(code))
			memcpy(piece, text, length);
		else if (length > 1)
			size = snprintf(piece, sizeof(piece), "\\u%04x", code);
		else if (*text == '\n' || *text == '\t')
			size = snprintf(piece, sizeof(piece), "\\%c", *text == '\n' ? 'n' : 't');
		else
			size = snprintf(piece, sizeof(piece), "\\x%02x", (uint8_t)*text);
		if (used + size >= capacity)
			break;
		memcpy(to + used, piece, size);
		used += size;
		length += length == 0;
		text += length;
		left -= length;
	}
	to[used] = '\0';
	return to;
}

json_t *json_from_bytes(const void *data, size_t size) {
	struct buffer valid = {0};
	buffer_extend(&valid, 0);
	for (struct weir_bytes rest = {data, size}; rest.size > 0;) {
		const size_t length = text_utf8_size(rest);
		buffer_append(&valid, bytes_take(&rest, length), length);
		if (bytes_take(&rest, 1) != NULL)
			buffer_append(&valid, "\xef\xbf\xbd", 3);
	}
	json_t *string = valid.failed ? NULL : json_stringn((const char *)valid.data, valid.size);
	buffer_free(&valid);
	return string;
}

json_t *json_from_text(const char *text) {
	return text == NULL ? json_null() : json_from_bytes(text, strlen(text));
}

json_t *json_null_if_empty(const char *text) {
	return json_from_text(text[0] != '\0' ? text : NULL);
}

int json_print(FILE *out, const json_t *value, size_t layout) {
	const size_t flags = layout | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12);
	return json_dumpf(value, out, flags) < 0 || fputc('\n', out) == EOF ? -1 : fflush(out);
}

struct text_line line_format(const char *format, ...) {
	struct text_line line;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	return line;
}
