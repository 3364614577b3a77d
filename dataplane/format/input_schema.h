// Merges the schemas of a task's inputs into one, and rejects inputs whose schemas conflict.
#pragma once

#include "dataplane/format/schema.h"

// Start from zero bytes, with `keys_only` set as needed.
struct input_schema {
	bool keys_only; // only the kinds of key must agree; else the whole schemas
	bool known;
	struct schema schema; // that of the lowest-numbered input that has sent one
	uint32_t described_by;
	struct buffer bytes;
};

// Both return 0 or -1.
int input_schema_add(
	struct input_schema *inputs, uint32_t input, struct weir_bytes bytes,
	struct weir_error *error);
// Call before using a batch. Records that come without a schema are opaque.
int input_schema_require(struct input_schema *inputs, struct weir_task *task);

// For `inspect`: merges the expected schemas of the stage's inputs, so that `weir check` can find a
// conflict. Returns 1 if all of them are known, 0 if not, or -1.
int input_schema_expect(
	struct input_schema *inputs, const struct weir_stage *stage, struct weir_error *error);
// The same for a sink, which only needs to know that there is no conflict. Returns 0 or -1.
int input_schema_inspect(const struct weir_stage *stage, struct weir_error *error);

void input_schema_free(struct input_schema *inputs);
