// Joins the descriptions of a task's inputs into one, and refuses those that do not go together.
#pragma once

#include "dataplane/format/description.h"

// Start from zero bytes, with `keys_only` set as needed.
struct inputs {
	bool keys_only; // only the kinds of key must agree; else the whole descriptions
	bool known;
	struct description description; // once known: that of the lowest input heard from
	uint32_t described_by;
	struct buffer bytes;
};

// Both return 0 or -1.
int inputs_describe(
	struct inputs *inputs, uint32_t input, struct weir_bytes bytes, struct weir_error *error);
// Call before using a batch. Records that come without a description are opaque.
int inputs_admit(struct inputs *inputs, struct weir_task *task);

// For `inspect`: joins the expected output of the stages that this one reads, so that `weir
// check` finds a mismatch. Returns 1 if all of them are known, else 0 or -1.
int inputs_expect(struct inputs *inputs, const struct weir_stage *stage, struct weir_error *error);
// The same for a sink, which needs only to know that they go together. Returns 0 or -1.
int inputs_inspect(const struct weir_stage *stage, struct weir_error *error);

void inputs_free(struct inputs *inputs);
