// Writes CSV as RFC 4180 has it, quoting only where that is needed.
#pragma once

#include "dataplane/base/buffer.h"

void csv_append_field(struct buffer *row, struct weir_bytes field);
// For bytes that are not text.
void csv_append_hex(struct buffer *row, struct weir_bytes bytes);
// Call this after a row's last field. If the row, which begins at `start`, holds only commas and
// blanks, its first field is put in quotes so that readers do not skip it as a blank line.
void csv_keep_row(struct buffer *row, size_t start);
