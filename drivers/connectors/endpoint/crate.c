#include "drivers/connectors/endpoint/crate.h"

#include "dataplane/base/units.h"

#include <stdlib.h>

#define KEPT_CAPACITY MIB

// Room for `size` more bytes of this shape, in the last piece if it has the same. May be NULL.
static uint8_t *extend(struct crate *crate, struct wire_shape shape, size_t size) {
	struct buffer *pieces = &crate->pieces;
	if (crate->last_piece == 0 ||
	    memcmp(&((struct saved_piece *)(pieces->data + crate->last_piece - 1))->shape, &shape,
	           sizeof(shape)) != 0) {
		crate->last_piece = pieces->size + 1;
		piece_begin(pieces, (struct channel_address){0}, shape, 0);
	}
	uint8_t *room = buffer_extend(pieces, size);
	if (room != NULL)
		((struct saved_piece *)(pieces->data + crate->last_piece - 1))->size += size;
	else
		crate->last_piece = 0;
	return room;
}

static void
add_long(struct crate *crate, enum wire_layout layout, uint32_t input, struct weir_record record) {
	const struct wire_long_sizes sizes = {record.key_size, record.value_size};
	piece_begin(
		&crate->pieces, (struct channel_address){.channel = input}, layout_shape(layout),
		sizeof(sizes) + record.key_size + record.value_size);
	buffer_append(&crate->pieces, &sizes, sizeof(sizes));
	buffer_append(&crate->pieces, record.key, record.key_size);
	buffer_append(&crate->pieces, record.value, record.value_size);
	crate->last_piece = 0;
}

// Adds the records from `first` up to the next long one, and returns where it stopped.
static uint32_t add_listed(struct crate *crate, const struct weir_batch *batch, uint32_t first) {
	size_t size = 0;
	uint32_t end = first;
	for (; end < batch->count; end++) {
		struct weir_record record = weir_batch_at(batch, end);
		if ((record.key_size | record.value_size) > UINT16_MAX)
			break;
		size += sizeof(struct wire_sizes) + record.key_size + record.value_size;
	}
	uint8_t *to = size > 0 ? extend(crate, layout_shape(LAYOUT_LISTED), size) : NULL;
	for (uint32_t i = first; to != NULL && i < end; i++)
		to = piece_put_record(to, weir_batch_at(batch, i));
	return end;
}

void crate_add_batch(struct crate *crate, const struct weir_batch *batch) {
	if (batch->records == NULL && batch->record_size <= UINT16_MAX && batch->count > 0) {
		size_t size = (size_t)batch->count * batch->record_size;
		uint8_t *to = extend(
			crate, (struct wire_shape){batch->key_size, batch->record_size}, size);
		if (to != NULL)
			memcpy(to, batch->packed, size);
		return;
	}
	for (uint32_t at = 0; (at = add_listed(crate, batch, at)) < batch->count; at++)
		add_long(crate, LAYOUT_FIRST, 0, weir_batch_at(batch, at));
}

void crate_add_description(struct crate *crate, uint32_t input, struct weir_bytes description) {
	add_long(
		crate, LAYOUT_DESCRIPTION, input,
		(struct weir_record){.value = description.data, .value_size = description.size});
}

void crate_empty(struct crate *crate) {
	if (crate->pieces.capacity > KEPT_CAPACITY)
		buffer_free(&crate->pieces);
	crate->pieces.size = crate->state.size = crate->last_piece = 0;
	crate->kind = CRATE_RECORDS;
	crate->marked = false;
}

void crate_free(struct crate *crate) {
	if (crate == NULL)
		return;
	buffer_free(&crate->pieces);
	buffer_free(&crate->state);
	free(crate);
}

bool crate_peek(const struct crate_cursor *cursor, struct crate_view *view) {
	struct weir_bytes rest = cursor->rest;
	return piece_load(&rest, &view->address, &view->piece) &&
		bytes_take(&view->piece.bytes, cursor->offset) != NULL &&
		piece_batch(view->piece, view->records, &view->batch);
}

void crate_advance(struct crate_cursor *cursor, const struct crate_view *view, uint32_t count) {
	size_t size = count > 0 ? piece_span(view->piece, &view->batch, count) : 0;
	cursor->offset += size;
	if (size == view->piece.bytes.size) {
		bytes_take(&cursor->rest, sizeof(struct saved_piece) + cursor->offset);
		cursor->offset = 0;
	}
}

void crate_save_rest(struct crate_cursor cursor, struct buffer *saved) {
	struct channel_address address;
	struct piece piece;
	if (!piece_load(&cursor.rest, &address, &piece))
		return;
	bytes_take(&piece.bytes, cursor.offset);
	piece_save(saved, address, piece);
	buffer_append(saved, cursor.rest.data, cursor.rest.size);
}
