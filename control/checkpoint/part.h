// A part is a task's snapshot in storage: all its sections (see runtime/snapshot.h) in one blob.
// For keyed state see state_blobs.h.
#pragma once

#include "control/checkpoint/blob.h"
#include "dataplane/runtime/snapshot.h"

// Both block.
json_t *
part_write(struct blob_writer *writer, const struct snapshot *snapshot, struct weir_error *error);
// The sections point into `content`.
int part_read(
	struct storage *storage, const json_t *reference, struct buffer *content,
	struct weir_bytes sections[SECTION_COUNT], struct weir_error *error);
