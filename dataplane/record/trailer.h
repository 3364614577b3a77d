// A source may end each value with a trailer: what a message has besides its key and value, such as
// Kafka's headers. Only the stages that have `reads_trailers` see it. For all others, the task's
// reader cuts it off, so they get the plain key and value.
#pragma once

#include <string.h>
#include <weir.h>

// The description of a stream whose records have trailers.
#define TRAILERS_DESCRIPTION ((struct weir_bytes){"weir/trailers", sizeof("weir/trailers") - 1})

// A trailer ends with its own size in four bytes, little-endian. Returns 0 if there is none.
static inline uint32_t trailer_size(struct weir_record record) {
	uint32_t size = 0;
	if (record.value_size >= sizeof(size))
		memcpy(&size, record.value + record.value_size - sizeof(size), sizeof(size));
	return size <= record.value_size ? size : 0;
}
