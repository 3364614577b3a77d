#include "dataplane/format/csv.h"

#include "dataplane/format/text.h"

void csv_append_field(struct buffer *row, struct weir_bytes field) {
	const uint8_t *text = field.data;
	size_t quotes = 0;
	size_t breaks = 0;
	for (size_t i = 0; i < field.size; i++) {
		quotes += text[i] == '"';
		breaks += (text[i] == ',') | (text[i] == '\n') | (text[i] == '\r');
	}
	if (quotes + breaks == 0) {
		buffer_append(row, text, field.size);
		return;
	}
	uint8_t *to = buffer_extend(row, field.size + quotes + 2);
	if (to == NULL)
		return;
	*to++ = '"';
	for (size_t i = 0; i < field.size; i++) {
		if (text[i] == '"')
			*to++ = '"';
		*to++ = text[i];
	}
	*to = '"';
}

void csv_keep_row(struct buffer *row, size_t start) {
	size_t first_end = row->size;
	for (size_t i = row->size; i-- > start;) {
		if (row->data[i] == ',')
			first_end = i;
		else if (!is_blank(row->data[i]))
			return;
	}
	size_t rest = row->size - first_end;
	if (buffer_extend(row, 2) == NULL)
		return;
	memmove(row->data + first_end + 2, row->data + first_end, rest);
	memmove(row->data + start + 1, row->data + start, first_end - start);
	row->data[start] = '"';
	row->data[first_end + 1] = '"';
}

void csv_append_hex(struct buffer *row, struct weir_bytes bytes) {
	static const char digits[] = "0123456789abcdef";
	const uint8_t *from = bytes.data;
	uint8_t *to = buffer_extend(row, bytes.size * 2);
	for (size_t i = 0; to != NULL && i < bytes.size; i++) {
		to[2 * i] = digits[from[i] >> 4];
		to[2 * i + 1] = digits[from[i] & 15];
	}
}
