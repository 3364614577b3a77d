// Finds rows in the middle of a plain file. These move the window, and return 0, WEIR_CLOSED or -1.
#pragma once

#include "drivers/connectors/files/read/csv_header.h"

// Goes to the first line that starts at `offset` or later, or to some place past `limit`.
int boundary_seek_line(struct window *window, uint64_t offset, uint64_t limit);

// Goes to the proven start of a row, with no row starting between `offset` and it. In CSV a line
// break may lie inside quotes, so that can be some way before `offset`.
int boundary_seek_row(
	struct window *window, uint64_t offset, const struct csv_header *header,
	uint32_t record_max);

// Counts the line ends before `offset`.
int boundary_count_lines(struct window *window, uint64_t offset, bool lone_cr, uint64_t *lines);
