// The table that a job names, as the catalog has it. Users' text reaches the server only as
// parameters; what goes into statements is quoted by the server itself.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/postgres/session.h"

struct table {
	PGresult *found;       // owns the text below; NULL until the table is found
	const char *schema;    // quoted
	const char *qualified; // quoted
	const char *bare;      // as it appears in the server's messages
	bool has_triggers;
};

// Returns 0, WEIR_CLOSED or -1. A table that does not exist is no error.
int table_find(struct table *table, struct session *session, const char *name);
void table_free(struct table *table);

// Writes the COPY statement, with its NUL, for the columns in `names`, which each end in one.
int table_copy_statement(
	const struct table *table, struct weir_bytes names, struct buffer *statement,
	struct weir_error *error);
