// Takes a spool's lots to its table, each in one transaction with the writer's marker.
//
// The first lot is copied ahead, into a transaction that stays open until its checkpoint is
// complete. So the database works while the rows arrive, sets their pace, and rejects a bad row
// before a checkpoint holds it. Nothing depends on that transaction: if it is lost, the lot is
// copied again from the spool.
#pragma once

#include "drivers/connectors/postgres/marker.h"

struct delivery {
	struct weir_task *task;
	struct session *session;
	struct spool *spool; // its items are batches of rows, and its heading the columns' names
	bool restored;       // an earlier epoch may have committed its lots
	struct table table;
	struct buffer statement;
	bool copies_ahead;

	// Of the first lot.
	bool in_transaction;
	bool copying;     // the server has yet to answer for the batch at `last_sent`
	size_t last_sent; // offsets into its items
	size_t sent;
	bool commit_sent;
	bool incomplete; // some of its rows are only in the transaction
};

// These wait for the server and retry. They return 0, WEIR_CLOSED or -1.

// Finds the table and checks the markers. Sets `table.found` unless there is no such table.
int delivery_open(struct delivery *delivery);
// Copies what is new in the first lot, if it may. With `settle`, waits for the server's verdict.
int delivery_copy_ahead(struct delivery *delivery, bool settle);
// Without checkpoints: empties the spool into the transaction, which then must not be lost.
int delivery_unload(struct delivery *delivery);
int delivery_commit(struct delivery *delivery, uint64_t checkpoint);

void delivery_free(struct delivery *delivery);
