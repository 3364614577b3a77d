// A payload is a run of a channel's bytes, with the format that says how to read them. It is a
// frame's content or the unread part of it, either in the frame or saved in a checkpoint.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/transport/frame.h"

#include <string.h>

// What a payload holds if its format has no record size. The format's `key_size` is then one of
// these.
enum payload_layout {
	LAYOUT_LISTED,      // whole records, each led by its record_sizes
	LAYOUT_FIRST,       // a long_record_sizes and the start of a record
	LAYOUT_DESCRIPTION, // the same, for a description of the channel's records
	LAYOUT_MORE,        // the next bytes of either
	LAYOUT_PARTIALS,    // as listed; each value is a partial_header and a combiner's result
};

// With a record size, the payload is records of these sizes back to back, which is called packed.
struct WIRE_PACKED payload_format {
	uint16_t key_size;
	uint16_t record_size;
};

struct WIRE_PACKED partial_header {
	uint64_t window;  // its start, in nanoseconds since 1970; the same throughout a frame
	uint32_t records; // how many the partial result stands for
};

struct WIRE_PACKED record_sizes {
	uint16_t key;
	uint16_t value;
};

struct WIRE_PACKED long_record_sizes {
	uint32_t key;
	uint32_t value;
};

struct payload {
	struct payload_format format;
	struct weir_bytes bytes;
};

// Names a channel by the task that reads it.
struct WIRE_PACKED channel_address {
	uint16_t stage;
	uint16_t task;
	uint32_t channel;
};

// The header of a payload that is stored outside a frame, as in a checkpoint.
struct WIRE_PACKED saved_payload {
	struct channel_address to;
	struct payload_format format;
	uint32_t size;
};

static inline struct payload_format layout_format(enum payload_layout layout) {
	return (struct payload_format){.key_size = layout};
}

static inline bool format_is(struct payload_format format, enum payload_layout layout) {
	return format.record_size == 0 && format.key_size == layout;
}

static inline uint32_t format_on_wire(struct payload_format format) {
	return format.key_size | (uint32_t)format.record_size << 16;
}

static inline struct payload payload_of(const struct frame *frame) {
	const uint32_t format = frame->data->format;
	return (struct payload){{format, format >> 16}, {frame_payload(frame), frame->size}};
}

// Starts a saved payload, whose `size` bytes the caller appends.
void payload_begin(
	struct buffer *saved, struct channel_address to, struct payload_format format, size_t size);
void payload_save(struct buffer *saved, struct channel_address to, struct payload payload);
// Takes the next saved payload. False at the end, or if `saved` is cut short.
bool payload_load(struct weir_bytes *saved, struct channel_address *to, struct payload *payload);

#define PAYLOAD_BATCH 256

// For payload_batch: how many records it has listed.
uint32_t
payload_list(uint16_t layout, struct weir_bytes bytes, struct weir_record records[PAYLOAD_BATCH]);

// Shows the leading records of a packed or listed payload, or of a long record that is whole in one
// payload, as a batch, which may use `records`. False if the payload is none of these.
static inline bool payload_batch(
	struct payload payload, struct weir_record records[PAYLOAD_BATCH],
	struct weir_batch *batch) {
	const struct payload_format format = payload.format;
	*batch = (struct weir_batch){.records = records};
	if (format.record_size == 0)
		batch->count = payload_list(format.key_size, payload.bytes, records);
	else if (format.key_size <= format.record_size)
		*batch = (struct weir_batch){
			NULL, payload.bytes.data, (uint32_t)payload.bytes.size / format.record_size,
			format.key_size, format.record_size};
	return batch->count > 0;
}

// Where the batch's first `count` records, at least one, end.
static inline const uint8_t *batch_end(const struct weir_batch *batch, uint32_t count) {
	struct weir_record last = weir_batch_at(batch, count - 1);
	return last.value + last.value_size;
}

// How many bytes of the payload the batch's first `count` records take up.
static inline size_t
payload_span(struct payload payload, const struct weir_batch *batch, uint32_t count) {
	return batch_end(batch, count) - (const uint8_t *)payload.bytes.data;
}

// memcpy for keys and values. Most are short, and two overlapping moves are faster than a call.
static inline uint8_t *copy_field(uint8_t *to, const uint8_t *from, uint32_t size) {
	if (size > 16) {
		memcpy(to, from, size);
	} else if (size >= 8) {
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	} else if (size >= 4) {
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	} else if (size > 0) {
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
	return to + size;
}

// Writes a LAYOUT_LISTED record and returns its end.
static inline uint8_t *payload_put_record(uint8_t *to, struct weir_record record) {
	*(struct record_sizes *)to = (struct record_sizes){record.key_size, record.value_size};
	to = copy_field(to + sizeof(struct record_sizes), record.key, record.key_size);
	return copy_field(to, record.value, record.value_size);
}
