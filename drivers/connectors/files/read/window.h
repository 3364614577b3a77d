// A sliding view of one input's text, after decompression and conversion to UTF-8. Offsets count
// the bytes of that text.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/files/read/filter.h"
#include "drivers/connectors/files/read/listing.h"

// This many '\n' follow `end`, so scanners need no bounds check and may read whole vectors.
#define SPAN_PADDING 64

struct span {
	uint8_t *at;
	uint8_t *end;
	bool final; // nothing follows `end`
};

struct origin {
	const char *path;            // "-" for stdin
	bool streamed;               // a pipe or the like: it can be read once, and has no size
	struct file_version version; // as listed
	const struct filter_kind *compression;
	const char *encoding; // NULL for UTF-8
};

struct window {
	struct span text;
	uint64_t end_offset; // of text.end
	struct buffer memory;
	const struct origin *origin;
	struct weir_endpoint *endpoint;
	struct weir_error *error;
	int fd;
	uint64_t file_offset;
	struct filter filters[2];
	uint32_t filter_count;
};

// These return 0, WEIR_CLOSED, or -1 with a message that does not name the file.

// The endpoint is NULL outside a task. Close the window even if this fails.
int window_open(
	struct window *window, const struct origin *file, struct weir_endpoint *endpoint,
	struct weir_error *error);
// Keeps the text not yet taken, which moves, and adds at least a byte unless it sets `final`.
int window_fill(struct window *window);
// Only plain files can go backwards.
int window_seek(struct window *window, uint64_t offset);
void window_close(struct window *window);

static inline size_t span_size(struct span span) {
	return span.end - span.at;
}

static inline uint64_t window_offset(const struct window *window) {
	return window->end_offset - span_size(window->text);
}

static inline bool origin_is_plain(const struct origin *file) {
	return !file->streamed && file->compression == NULL && file->encoding == NULL;
}
