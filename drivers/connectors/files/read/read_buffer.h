// A read buffer over one input, after decompression and conversion to UTF-8. Offsets count the
// bytes of that text.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/files/read/filter.h"
#include "drivers/connectors/files/read/listing.h"

// This many '\n' follow `end`, so scanners need no bounds check and may read whole vectors.
#define SPAN_PADDING 64

struct text_span {
	uint8_t *at;
	uint8_t *end;
	bool final; // nothing follows `end`
};

struct input_file {
	const char *path;            // "-" for stdin
	bool streamed;               // a pipe or the like: it can be read once, and has no size
	struct file_version version; // as listed
	const struct filter_kind *compression;
	const char *encoding; // NULL for UTF-8
};

struct read_buffer {
	struct text_span text;
	uint64_t end_offset; // of text.end
	struct buffer memory;
	const struct input_file *file;
	struct weir_endpoint *endpoint;
	struct weir_error *error;
	int fd;
	uint64_t file_offset;
	struct filter filters[2];
	uint32_t filter_count;
};

// These return 0, WEIR_CLOSED, or -1 with a message that does not name the file.

// The endpoint is NULL outside a task. Close the buffer even if this fails.
int read_buffer_open(
	struct read_buffer *buffer, const struct input_file *file, struct weir_endpoint *endpoint,
	struct weir_error *error);
// Reads more input: at least one byte, unless it sets `final`. The unread text is kept but moves in
// memory.
int read_buffer_fill(struct read_buffer *buffer);
// Only plain files can go backwards.
int read_buffer_seek(struct read_buffer *buffer, uint64_t offset);
void read_buffer_close(struct read_buffer *buffer);

static inline size_t span_size(struct text_span span) {
	return span.end - span.at;
}

static inline uint64_t read_buffer_offset(const struct read_buffer *buffer) {
	return buffer->end_offset - span_size(buffer->text);
}

static inline bool input_file_is_plain(const struct input_file *file) {
	return !file->streamed && file->compression == NULL && file->encoding == NULL;
}
