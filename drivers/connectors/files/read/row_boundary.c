#include "drivers/connectors/files/read/row_boundary.h"

#include "dataplane/base/units.h"

#define FIRST_STEP_BACK KIB

// Goes to the next `byte`. Returns 1, or 0 at the end of the file or past `limit`, or below 0.
static int advance_to(struct read_buffer *buffer, uint8_t byte, uint64_t limit) {
	struct text_span *text = &buffer->text;
	for (;;) {
		uint8_t *found = memchr(text->at, byte, span_size(*text));
		text->at = found != NULL ? found : text->end;
		if (found != NULL || text->final || read_buffer_offset(buffer) > limit)
			return found != NULL;
		int result = read_buffer_fill(buffer);
		if (result != 0)
			return result;
	}
}

int boundary_seek_line(struct read_buffer *buffer, uint64_t offset, uint64_t limit) {
	int result = read_buffer_seek(buffer, offset - 1);
	if (result == 0)
		result = advance_to(buffer, '\n', limit);
	if (result <= 0)
		return result;
	buffer->text.at++;
	return 0;
}

// Tries to prove that the current line starts a row. If the line were inside a quoted field, that
// field would end within `record_max` bytes, in a single quote character followed by a delimiter or
// a line end. So the absence of such a quote is the proof. Returns 1 if proven, 0 if not, or a
// negative result.
static int prove_row_start(struct read_buffer *buffer, uint8_t delimiter, uint32_t record_max) {
	const uint64_t limit = read_buffer_offset(buffer) + record_max;
	struct text_span *text = &buffer->text;
	for (;;) {
		int found = advance_to(buffer, '"', limit);
		if (found <= 0)
			return found < 0 ? found : 1;
		int result = span_size(*text) > 1 || text->final ? 0 : read_buffer_fill(buffer);
		if (result != 0)
			return result;
		uint8_t next = text->at[1];
		if (next != '"')
			return next != delimiter && next != '\n' && next != '\r';
		text->at += 2;
	}
}

int boundary_seek_row(
	struct read_buffer *buffer, uint64_t offset, const struct csv_header *header,
	uint32_t record_max) {
	for (uint64_t back = FIRST_STEP_BACK; header->data_offset + back < offset; back *= 2) {
		int result = boundary_seek_line(buffer, offset - back, offset);
		if (result != 0)
			return result;
		uint64_t line = read_buffer_offset(buffer);
		if (line >= offset)
			continue;
		result = prove_row_start(buffer, header->dialect.delimiter, record_max);
		if (result != 0)
			return result < 0 ? result : read_buffer_seek(buffer, line);
	}
	return read_buffer_seek(buffer, header->data_offset);
}

int boundary_count_lines(
	struct read_buffer *buffer, uint64_t offset, bool lone_cr, uint64_t *lines) {
	struct text_span *text = &buffer->text;
	uint8_t previous = 0;
	*lines = 0;
	int result = read_buffer_seek(buffer, 0);
	while (result == 0 && read_buffer_offset(buffer) < offset && !text->final) {
		result = read_buffer_fill(buffer);
		size_t size = min_u64(span_size(*text), offset - read_buffer_offset(buffer));
		uint64_t count = 0;
		for (size_t i = 0; i < size; previous = text->at[i++]) {
			uint8_t byte = text->at[i];
			count += lone_cr ? (byte == '\r') | ((byte == '\n') & (previous != '\r'))
					 : byte == '\n';
		}
		*lines += count;
		text->at += size;
	}
	return result;
}
