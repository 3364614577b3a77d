// Random bytes are never a job file or a checkpoint, so those targets read their input as a series
// of edits to a valid one.
#pragma once

#include "dataplane/base/buffer.h"

struct fuzz_edit {
	uint16_t target; // what to change; its meaning is the fuzz target's
	uint16_t offset;
	uint8_t kind;
	uint8_t removed;
	struct weir_bytes inserted;
};

// False at the end of the input.
bool fuzz_edit_next(struct weir_bytes *input, struct fuzz_edit *edit);
// Overwrites bytes if the kind is even, and otherwise replaces `removed` bytes by the inserted
// ones.
void fuzz_edit_apply(const struct fuzz_edit *edit, struct buffer *content);
// Aborts unless the error has a message and a fault.
void fuzz_expect_explained(const struct weir_error *error);
