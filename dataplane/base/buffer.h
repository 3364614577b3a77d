// A growing array of bytes. After a failed allocation `failed` stays set, so a writer need check
// only once, at the end.
#pragma once

#include <weir.h>

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

// Adds `size` bytes for the caller to fill, and may move the earlier ones. Returns NULL when out of
// memory.
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_free(struct buffer *buffer);

static inline struct weir_bytes buffer_bytes(const struct buffer *buffer) {
	return (struct weir_bytes){buffer->data, buffer->size};
}

// Takes `size` bytes off the front of `from`. NULL, and nothing taken, if it is shorter.
const uint8_t *bytes_take(struct weir_bytes *from, size_t size);
// As bytes_take, but copies the bytes to `to`.
bool bytes_read(struct weir_bytes *from, void *to, size_t size);
bool bytes_equal(struct weir_bytes a, struct weir_bytes b);
