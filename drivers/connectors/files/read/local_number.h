// Rewrites numbers with thousands separators or a decimal comma as plain decimals. What counts as a
// number is then decided by the grammar in dataplane/format/decimal.h.
#pragma once

#include "dataplane/base/buffer.h"

// The first three are the choices of the option `decimal`.
enum decimal_mark {
	MARK_AUTO,
	MARK_POINT,
	MARK_COMMA,
	// As MARK_POINT, but "1,234" and "1,5" fail with advice to set the option `decimal`.
	MARK_LIKELY_POINT,
	MARK_UNKNOWN, // each number must be unambiguous by itself
};

// Whether the delimiter suggests a decimal point. Locales with a decimal comma use other
// delimiters. 0 stands for runs of blanks.
static inline bool suggests_point(uint8_t delimiter) {
	return delimiter == ',' || delimiter == ' ' || delimiter == 0;
}

enum { NUMBER_UNDECIDED = -2 };

// Whether `text` is a number with either mark.
bool number_is_readable(struct weir_bytes text);
// The mark that `text` proves, if any. "1,234" and "12" prove none.
enum decimal_mark number_mark(struct weir_bytes text);

// Checks a number and makes it plain. Returns 0 after trimming `text`, 1 after appending the plain
// form to `rewritten`, or -1. Blank text is no number and no error. NUMBER_UNDECIDED is an error
// that only the option `decimal` can settle.
int number_clean(
	struct weir_bytes *text, enum decimal_mark mark, struct buffer *rewritten,
	struct weir_error *error);
