// Turns records into the bytes of an output file.
#pragma once

#include "dataplane/format/description.h"

// With its dot, or empty.
const char *render_extension(const struct description *description);
// Adds nothing for content without a header.
void render_header(const struct description *description, struct buffer *out);
void render_records(
	const struct description *description, const struct weir_batch *batch, struct buffer *out);
