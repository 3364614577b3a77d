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

// Both return 0, or -1 with the task's error set.
int inputs_describe(
	struct inputs *inputs, struct weir_task *task, uint32_t input, struct weir_bytes bytes);
// Call before using a batch. Records that come without a description are opaque.
int inputs_admit(struct inputs *inputs, struct weir_task *task);

void inputs_free(struct inputs *inputs);
