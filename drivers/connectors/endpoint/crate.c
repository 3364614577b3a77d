#include "drivers/connectors/endpoint/crate.h"

#include "dataplane/base/units.h"

#include <rte_mbuf.h>
#include <stdlib.h>

#define KEPT_CAPACITY MIB

uint8_t *crate_begin_piece(struct crate *crate, struct wire_shape shape, size_t size) {
	size_t start = crate->pieces.size;
	piece_begin(&crate->pieces, (struct channel_address){0}, shape, size);
	uint8_t *room = buffer_extend(&crate->pieces, size);
	crate->last_piece = room != NULL ? start + 1 : 0;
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
	uint8_t *to = size > 0 ? crate_extend(crate, layout_shape(LAYOUT_LISTED), size) : NULL;
	for (uint32_t i = first; to != NULL && i < end; i++)
		to = piece_put_record(to, weir_batch_at(batch, i));
	return end;
}

void crate_add_batch(struct crate *crate, const struct weir_batch *batch) {
	if (batch->records == NULL && batch->record_size <= UINT16_MAX && batch->count > 0) {
		size_t size = (size_t)batch->count * batch->record_size;
		uint8_t *to = crate_extend(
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
	crate->filled = 0;
	crate->marked = false;
}

void crate_free(struct crate *crate) {
	if (crate == NULL)
		return;
	// Past the pool's caches: this may be a thread that will never take a frame again.
	for (uint32_t i = 0; i < crate_slab_count(crate); i++) {
		void *mbuf = rte_pktmbuf_prefree_seg(crate_slabs(crate)[i].mbuf);
		if (mbuf != NULL)
			rte_mempool_generic_put(((struct rte_mbuf *)mbuf)->pool, &mbuf, 1, NULL);
	}
	buffer_free(&crate->slabs);
	buffer_free(&crate->pieces);
	buffer_free(&crate->state);
	free(crate);
}

// What is left of the first slab or piece.
static bool
first_piece(struct crate_cursor cursor, struct channel_address *address, struct piece *piece) {
	*address = (struct channel_address){0};
	if (cursor.slab_count > 0)
		*piece = cursor.slabs->piece;
	else if (!piece_load(&cursor.rest, address, piece))
		return false;
	return bytes_take(&piece->bytes, cursor.offset) != NULL;
}

// Moves past the first slab or piece, of which `left` bytes remain.
static void skip(struct crate_cursor *cursor, size_t left) {
	if (cursor->slab_count > 0) {
		cursor->slabs++;
		cursor->slab_count--;
	} else {
		bytes_take(&cursor->rest, sizeof(struct saved_piece) + cursor->offset + left);
	}
	cursor->offset = 0;
}

bool crate_peek(const struct crate_cursor *cursor, struct crate_view *view) {
	return first_piece(*cursor, &view->address, &view->piece) &&
		piece_batch(view->piece, view->records, &view->batch);
}

void crate_advance(struct crate_cursor *cursor, const struct crate_view *view, uint32_t count) {
	size_t size = count > 0 ? piece_span(view->piece, &view->batch, count) : 0;
	if (size == view->piece.bytes.size)
		skip(cursor, size);
	else
		cursor->offset += size;
}

void crate_save_rest(struct crate_cursor cursor, struct buffer *saved) {
	struct channel_address address;
	for (struct piece piece; first_piece(cursor, &address, &piece);
	     skip(&cursor, piece.bytes.size))
		piece_save(saved, address, piece);
}
