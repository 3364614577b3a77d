// Turns rows into the lines of a bulk request.
#pragma once

#include "dataplane/base/buffer.h"

enum document_shape {
	SHAPE_FIELDS, // each column is a string or null
	SHAPE_TOTAL,  // the same, but the last column is a number
	SHAPE_JSON,   // the only column is the document
};

// What comes before the rows in an item of the log. It gives them their ids, so those are in the
// checkpoint before any is sent. Checkpoints hold it, so it must not change.
struct document_head {
	uint8_t series[12]; // random, for each start of a task
	uint32_t shape;
	uint64_t first_number; // of the first row, in the series
};

// Appends the action and the document for row `index` of an item. `names` are the columns', each
// ended by a NUL. `scratch` is for the function's own use.
void document_append(
	struct buffer *body, const struct document_head *head, uint64_t index,
	struct weir_bytes names, struct weir_bytes row, struct buffer *scratch);
// The id in the lines that document_append has made.
struct weir_bytes document_id(const uint8_t *lines);
