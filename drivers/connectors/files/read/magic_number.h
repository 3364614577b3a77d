// Recognises input that is not UTF-8 text, so that a message can say what it is.
#pragma once

#include "drivers/connectors/files/read/read_buffer.h"

// At offset 0 of a text format: steps over a byte order mark, and refuses the start of a
// compressed file or the like. Returns 0, WEIR_CLOSED or -1.
int magic_number_check(struct read_buffer *buffer);

// Says why the row at the start of `text` is not UTF-8. Returns -1.
int refuse_encoding(const struct text_span *text, struct weir_error *error);
