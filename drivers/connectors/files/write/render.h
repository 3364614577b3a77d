// Turns records into the bytes of an output file.
#pragma once

#include "dataplane/format/schema.h"

// With its dot, or empty.
const char *render_extension(const struct schema *schema);
// Adds nothing for content without a header.
void render_header(const struct schema *schema, struct buffer *out);
// For content that is a line or a whole row: that text, without a line end.
static inline struct weir_bytes
render_line(const struct schema *schema, struct weir_record record) {
	return schema->content == CONTENT_KEY_LINES
		? (struct weir_bytes){record.key, record.key_size}
		: (struct weir_bytes){record.value, record.value_size};
}

void render_records(
	const struct schema *schema, const struct weir_batch *batch, struct buffer *out);
