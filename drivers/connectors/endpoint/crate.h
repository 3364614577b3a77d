// What a task's thread and its worker hand each other. Every crate goes back to its sender, to be
// used again.
#pragma once

#include "dataplane/base/mailbox.h"
#include "dataplane/record/piece.h"

struct rte_mbuf;

enum crate_kind { CRATE_RECORDS, CRATE_BARRIER, CRATE_COMMIT, CRATE_END };

// Records that lie in one of the pool's frames, which saves copying them between the threads.
struct slab {
	struct rte_mbuf *mbuf;
	struct piece piece;
	uint32_t channel; // a source's: the output that its records were partitioned to
	uint32_t records; // a source's
	bool local;       // a sink's: a worker of this node filled it, and is likely to again
};

// Its records are those of its filled slabs, and then those of its pieces.
struct crate {
	struct letter letter;
	enum crate_kind kind;
	uint32_t number;      // the split, or the checkpoint
	bool marked;          // `state` is the split's position after these records
	struct buffer pieces; // saved pieces; a description's `to.channel` is its input
	size_t last_piece;    // one more than the offset of the one that can still grow; 0 for none
	struct buffer state;  // or, on a barrier's way back, the saved entries
	struct buffer slabs;  // a source's stay with it, to be filled again
	uint32_t filled;      // slabs
	bool wants_slabs;
	size_t weight; // what it counts against the bytes that may be away
};

static inline struct slab *crate_slabs(const struct crate *crate) {
	return (struct slab *)crate->slabs.data;
}

static inline uint32_t crate_slab_count(const struct crate *crate) {
	return crate->slabs.size / sizeof(struct slab);
}

// Room for `size` more bytes of this shape, in a new piece. NULL when out of memory.
uint8_t *crate_begin_piece(struct crate *crate, struct wire_shape shape, size_t size);

// The same, in the last piece if it has this shape.
static inline uint8_t *crate_extend(struct crate *crate, struct wire_shape shape, size_t size) {
	struct buffer *pieces = &crate->pieces;
	if (crate->last_piece == 0 || size > pieces->capacity - pieces->size)
		return crate_begin_piece(crate, shape, size);
	struct saved_piece *last = (struct saved_piece *)(pieces->data + crate->last_piece - 1);
	if (memcmp(&last->shape, &shape, sizeof(shape)) != 0)
		return crate_begin_piece(crate, shape, size);
	last->size += size;
	pieces->size += size;
	return pieces->data + pieces->size - size;
}

void crate_add_batch(struct crate *crate, const struct weir_batch *batch);
void crate_add_description(struct crate *crate, uint32_t input, struct weir_bytes description);
void crate_empty(struct crate *crate);
void crate_free(struct crate *crate);

// A place in a crate, or in saved pieces.
struct crate_cursor {
	struct slab *slabs;
	uint32_t slab_count;
	struct weir_bytes rest;
	size_t offset; // into the first slab, or else the first piece
};

static inline struct crate_cursor crate_start(const struct crate *crate) {
	return (struct crate_cursor){
		crate_slabs(crate), crate->filled, buffer_bytes(&crate->pieces)};
}

struct crate_view {
	struct piece piece; // what is left of it
	struct channel_address address;
	struct weir_batch batch;
	struct weir_record records[PIECE_BATCH];
};

// False at the end.
bool crate_peek(const struct crate_cursor *cursor, struct crate_view *view);
// Moves past the first `count` records of the view.
void crate_advance(struct crate_cursor *cursor, const struct crate_view *view, uint32_t count);
// Appends what is left, as saved pieces.
void crate_save_rest(struct crate_cursor cursor, struct buffer *saved);
