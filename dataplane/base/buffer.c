#include "dataplane/base/buffer.h"

#include "dataplane/base/units.h"

#include <stdlib.h>
#include <string.h>

uint8_t *buffer_extend(struct buffer *buffer, size_t size) {
	if (buffer->failed)
		return NULL;
	if (buffer->data == NULL || size > buffer->capacity - buffer->size) {
		size_t capacity = max_u64(buffer->size + size, max_u64(buffer->capacity * 2, 64));
		uint8_t *data = realloc(buffer->data, capacity);
		if (data == NULL) {
			buffer->failed = true;
			return NULL;
		}
		buffer->data = data;
		buffer->capacity = capacity;
	}
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size) {
	uint8_t *to = buffer_extend(buffer, size);
	if (to != NULL && size > 0)
		memcpy(to, data, size);
}

void buffer_free(struct buffer *buffer) {
	free(buffer->data);
	*buffer = (struct buffer){0};
}

const uint8_t *bytes_take(struct weir_bytes *from, size_t size) {
	if (from->size < size)
		return NULL;
	const uint8_t *taken = from->data;
	// Empty bytes may have a NULL pointer, and adding even 0 to NULL is undefined in C.
	*from = (struct weir_bytes){size > 0 ? taken + size : taken, from->size - size};
	return taken;
}

bool bytes_read(struct weir_bytes *from, void *to, size_t size) {
	const uint8_t *taken = bytes_take(from, size);
	if (taken != NULL)
		memcpy(to, taken, size);
	return taken != NULL;
}

bool bytes_equal(struct weir_bytes a, struct weir_bytes b) {
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
