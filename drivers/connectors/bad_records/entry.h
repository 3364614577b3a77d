// Writes a bad record as one line of JSON: "origin", "reason", and either "record" or, for bytes
// that are not text, "record_base64".
#pragma once

#include "dataplane/base/buffer.h"

// The bytes that do not yet fill a group of base64.
struct base64_carry {
	uint8_t bytes[3];
	uint32_t size;
};

void bad_entry_write(
	struct buffer *out, const char *origin, const char *reason, struct weir_bytes record);

// The same for a record that comes in pieces, which is always written as base64.
void bad_entry_begin(struct buffer *out, const char *origin, const char *reason);
void bad_entry_continue(struct buffer *out, struct base64_carry *carry, struct weir_bytes piece);
void bad_entry_end(struct buffer *out, struct base64_carry *carry);
