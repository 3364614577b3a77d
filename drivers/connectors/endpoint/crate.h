// What a task's thread and its worker hand each other. Every crate goes back to its sender, to be
// used again.
#pragma once

#include "dataplane/base/mailbox.h"
#include "dataplane/record/piece.h"

enum crate_kind { CRATE_RECORDS, CRATE_BARRIER, CRATE_COMMIT, CRATE_END };

struct crate {
	struct letter letter;
	enum crate_kind kind;
	uint32_t number;      // the split, or the checkpoint
	bool marked;          // `state` is the split's position after these records
	struct buffer pieces; // saved pieces; a description's `to.channel` is its input
	size_t last_piece;    // one more than the offset of the one that can still grow; 0 for none
	struct buffer state;  // or, on a barrier's way back, the saved entries
};

void crate_add_batch(struct crate *crate, const struct weir_batch *batch);
void crate_add_description(struct crate *crate, uint32_t input, struct weir_bytes description);
void crate_empty(struct crate *crate);
void crate_free(struct crate *crate);

// A place in saved pieces.
struct crate_cursor {
	struct weir_bytes rest;
	size_t offset; // into the first piece
};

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
