// Numbers as people write them, turned into the plain decimals that `sum` takes.
#pragma once

#include "dataplane/base/buffer.h"

enum decimal_mark {
	MARK_UNKNOWN, // each number must show it by itself
	MARK_POINT,
	MARK_COMMA,
	MARK_LIKELY_POINT, // as MARK_POINT, but "1,234" is refused
};

// The mark that `text` proves, if any. "1,234" and "12" prove none.
enum decimal_mark number_mark(struct weir_bytes text);

// Checks a number and makes it plain. Returns 0 after trimming `text`, 1 after appending the plain
// form to `rewritten`, or -1. Blank text is no number and no error.
int number_clean(
	struct weir_bytes *text, enum decimal_mark mark, struct buffer *rewritten,
	struct weir_error *error);
