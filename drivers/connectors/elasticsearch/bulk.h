// Sends the log's items through the bulk API, and reads the status of every document.
#pragma once

#include "drivers/connectors/committer/committer.h"
#include "drivers/connectors/elasticsearch/client.h"

// Set the first two fields, and zero the rest.
struct es_bulk {
	struct committer *committer;
	struct es_client *client;

	// The server may have some of the next items. A failure sets this, and a success clears it.
	bool in_doubt;
	uint32_t halvings; // of a request's size, since the server refused one as too large
	uint64_t skipped;  // bad rows
	// The documents that the server has yet to take.
	struct buffer body;
	struct buffer documents; // of struct bulk_document
	struct buffer scratch;
};

// Returns 0 once the index has every row that is not skipped, or else WEIR_CLOSED or -1.
int es_bulk_send(struct es_bulk *bulk, const struct write_ahead_log *log, struct weir_bytes items);
void es_bulk_free(struct es_bulk *bulk);
