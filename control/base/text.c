#include "control/base/text.h"

#include "dataplane/base/buffer.h"

#include <stdarg.h>
#include <string.h>

// The length of the UTF-8 character at `text`, or 0 if it is not one.
static size_t decode(const uint8_t *text, size_t size, uint32_t *code) {
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	*code = text[0];
	if (*code < 0x80)
		return 1;
	size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
	if (*code < 0xc0 || *code > 0xf4 || length > size)
		return 0;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
	return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

// These look like a space or like nothing, so a name that holds one would seem to be right.
static bool is_invisible(uint32_t code) {
	return code == 0xa0 || code == 0x200b || code == 0xfeff;
}

static bool steers_terminal(uint32_t code) {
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
		if (length > 0 && !steers_terminal(code) && !is_invisible(code))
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
	const uint8_t *bytes = data;
	struct buffer valid = {0};
	buffer_extend(&valid, 0);
	for (size_t at = 0; at < size;) {
		uint32_t code = 0;
		size_t length = decode(bytes + at, size - at, &code);
		if (length > 0)
			buffer_append(&valid, bytes + at, length);
		else
			buffer_append(&valid, "\xef\xbf\xbd", 3);
		at += length > 0 ? length : 1;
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
