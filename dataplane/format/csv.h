// Writes CSV as RFC 4180 has it, quoting only where that is needed.
#pragma once

#include "dataplane/base/buffer.h"

void csv_append_field(struct buffer *row, struct weir_bytes field);
// For bytes that are not text.
void csv_append_hex(struct buffer *row, struct weir_bytes bytes);
// Call after a row's last field: quotes the first one if the row, which starts at `start`, would
// otherwise read as a blank one.
void csv_keep_row(struct buffer *row, size_t start);
