// A piece is a run of a channel's bytes with the shape that says how to read them: a frame's
// payload, what is left of one, or the same saved in a checkpoint.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/wire/wire.h"

#include <string.h>

struct piece {
	struct wire_shape shape;
	struct weir_bytes bytes;
};

// A channel, named by its consumer.
struct WIRE_PACKED channel_address {
	uint16_t stage;
	uint16_t task;
	uint32_t channel;
};

// Leads each piece outside a frame.
struct WIRE_PACKED saved_piece {
	struct channel_address to;
	struct wire_shape shape;
	uint32_t size;
};

static inline struct wire_shape layout_shape(enum wire_layout layout) {
	return (struct wire_shape){.key_size = layout};
}

static inline bool shape_is(struct wire_shape shape, enum wire_layout layout) {
	return shape.record_size == 0 && shape.key_size == layout;
}

// Starts a saved piece, whose `size` bytes the caller appends.
void piece_begin(
	struct buffer *saved, struct channel_address to, struct wire_shape shape, size_t size);
void piece_save(struct buffer *saved, struct channel_address to, struct piece piece);
// Takes the next saved piece. False at the end, or if `saved` is cut short.
bool piece_load(struct weir_bytes *saved, struct channel_address *to, struct piece *piece);

#define PIECE_BATCH 256

// For piece_batch: how many records it has listed.
uint32_t
piece_list(uint16_t layout, struct weir_bytes bytes, struct weir_record records[PIECE_BATCH]);

// Shows the leading records of a packed or listed piece, or of a long record that is whole in one
// piece, as a batch, which may use `records`. False if the piece is none of these.
static inline bool
piece_batch(struct piece piece, struct weir_record records[PIECE_BATCH], struct weir_batch *batch) {
	const struct wire_shape shape = piece.shape;
	*batch = (struct weir_batch){.records = records};
	if (shape.record_size == 0)
		batch->count = piece_list(shape.key_size, piece.bytes, records);
	else if (shape.key_size <= shape.record_size)
		*batch = (struct weir_batch){
			NULL, piece.bytes.data, (uint32_t)piece.bytes.size / shape.record_size,
			shape.key_size, shape.record_size};
	return batch->count > 0;
}

// Where the batch's first `count` records, at least one, end.
static inline const uint8_t *batch_end(const struct weir_batch *batch, uint32_t count) {
	struct weir_record last = weir_batch_at(batch, count - 1);
	return last.value + last.value_size;
}

// The bytes of the piece that those take up.
static inline size_t
piece_span(struct piece piece, const struct weir_batch *batch, uint32_t count) {
	return batch_end(batch, count) - (const uint8_t *)piece.bytes.data;
}

// Most keys and values are short, and two overlapping moves beat a call.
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
static inline uint8_t *piece_put_record(uint8_t *to, struct weir_record record) {
	*(struct wire_sizes *)to = (struct wire_sizes){record.key_size, record.value_size};
	to = copy_field(to + sizeof(struct wire_sizes), record.key, record.key_size);
	return copy_field(to, record.value, record.value_size);
}
