// Finds rows in the middle of a plain file. These move the buffer, and return 0, WEIR_CLOSED or -1.
#pragma once

#include "drivers/connectors/files/read/csv_header.h"

// Goes to the first line that starts at `offset` or later, or to some place past `limit`.
int boundary_seek_line(struct read_buffer *buffer, uint64_t offset, uint64_t limit);

// Goes to a position that is certain to start a row, and is not past the first row at or after
// `offset`. Since a CSV line break may be inside quotes, the position can be well before `offset`.
int boundary_seek_row(
	struct read_buffer *buffer, uint64_t offset, const struct csv_header *header,
	uint32_t record_max);

// Counts the line ends before `offset`.
int boundary_count_lines(
	struct read_buffer *buffer, uint64_t offset, bool lone_cr, uint64_t *lines);
