// A connection to PostgreSQL that waits only in weir_wait, so that it never holds up a rollback.
#pragma once

#include <libpq-fe.h>
#include <weir.h>

// What kind of failure the last one was.
enum trouble {
	TROUBLE_FATAL,
	TROUBLE_PASSING,      // the server is away, or asks for another try
	TROUBLE_TABLE_LOCKED, // lock_timeout ran out
	TROUBLE_ROW_LOCKED,
};

struct session {
	struct weir_endpoint *endpoint;
	struct weir_error *error;
	const char *url;
	PGconn *connection; // NULL when closed
	bool reached;       // it has been open
	enum trouble trouble;
	PGresult *result; // of the last statement, good or bad
};

// Why the URL or keyword string cannot be used, in words that quote none of it; or NULL.
const char *session_url_fault(const char *url);
void session_close(struct session *session);

// These return 0, WEIR_CLOSED, or -1 with the error and `trouble` set.
int session_open(struct session *session);
// `values` ends with NULL, or is NULL, in which case `sql` may be several statements.
int session_run(struct session *session, const char *sql, const char *const *values);
// Sends a whole COPY FROM STDIN and leaves the server working on it. Settle it before the next
// statement.
int session_copy(struct session *session, const char *sql, struct weir_bytes rows);
int session_settle(struct session *session);

#define VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

// Of the last result; empty if it has no such field.
const char *session_diagnostic(const struct session *session, int field);
