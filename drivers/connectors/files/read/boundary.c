#include "drivers/connectors/files/read/boundary.h"

#include "dataplane/base/units.h"

#define FIRST_STEP_BACK KIB

// Goes to the next `byte`. Returns 1, or 0 at the end of the file or past `limit`, or below 0.
static int advance_to(struct window *window, uint8_t byte, uint64_t limit) {
	struct span *text = &window->text;
	for (;;) {
		uint8_t *found = memchr(text->at, byte, span_size(*text));
		text->at = found != NULL ? found : text->end;
		if (found != NULL || text->final || window_offset(window) > limit)
			return found != NULL;
		int result = window_fill(window);
		if (result != 0)
			return result;
	}
}

int boundary_seek_line(struct window *window, uint64_t offset, uint64_t limit) {
	int result = window_seek(window, offset - 1);
	if (result == 0)
		result = advance_to(window, '\n', limit);
	if (result <= 0)
		return result;
	window->text.at++;
	return 0;
}

// Supposes that the line at the window's start lies inside a quoted field. That field must end
// within a row's greatest length, in a lone quote followed by a delimiter or a line end. If it does
// not, the line starts a row. Returns 1 for that proof, 0 for none, or below 0.
static int prove_row_start(struct window *window, uint8_t delimiter, uint32_t record_max) {
	const uint64_t limit = window_offset(window) + record_max;
	struct span *text = &window->text;
	for (;;) {
		int found = advance_to(window, '"', limit);
		if (found <= 0)
			return found < 0 ? found : 1;
		int result = span_size(*text) > 1 || text->final ? 0 : window_fill(window);
		if (result != 0)
			return result;
		uint8_t next = text->at[1];
		if (next != '"')
			return next != delimiter && next != '\n' && next != '\r';
		text->at += 2;
	}
}

int boundary_seek_row(
	struct window *window, uint64_t offset, const struct csv_header *header,
	uint32_t record_max) {
	for (uint64_t back = FIRST_STEP_BACK; header->data_offset + back < offset; back *= 2) {
		int result = boundary_seek_line(window, offset - back, offset);
		if (result != 0)
			return result;
		uint64_t line = window_offset(window);
		if (line >= offset)
			continue;
		result = prove_row_start(window, header->dialect.delimiter, record_max);
		if (result != 0)
			return result < 0 ? result : window_seek(window, line);
	}
	return window_seek(window, header->data_offset);
}

int boundary_count_lines(struct window *window, uint64_t offset, bool lone_cr, uint64_t *lines) {
	struct span *text = &window->text;
	uint8_t previous = 0;
	*lines = 0;
	int result = window_seek(window, 0);
	while (result == 0 && window_offset(window) < offset && !text->final) {
		result = window_fill(window);
		size_t size = min_u64(span_size(*text), offset - window_offset(window));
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
