// What the targets for read-file's parsers share.
#pragma once

#include "drivers/connectors/files/read/parser.h"

// Aborts unless the condition holds, also where assertions are compiled out.
#define fuzz_require(condition) ((condition) ? (void)0 : fuzz_abort(#condition))
_Noreturn void fuzz_abort(const char *condition);

// A copy with exactly the padding that the parsers may read. Free its `at`.
struct text_span fuzz_copy(struct weir_bytes text, bool final);

// Is shown each row as it was, and its record, or NULL if the row is bad.
typedef void
fuzz_oracle(const struct parser *parser, struct weir_bytes row, const struct weir_record *record);

// Reads the text as `on-error: skip` does, whole and then as if it came in pieces of `step` bytes.
// Both must give the same, and leave bad rows as they were. Returns whether there was a record.
bool fuzz_rows(
	const struct parse_config *config, const struct csv_header *header, struct weir_bytes text,
	size_t step, fuzz_oracle *oracle);
