#include "drivers/connectors/postgres/session.h"

#include "dataplane/base/buffer.h"
#include "dataplane/base/log.h"
#include "drivers/host/clock.h"

#include <ctype.h>
#include <poll.h>
#include <string.h>

#define CONNECT_TIMEOUT (30 * SECOND)

// A password with a bare @ or / spills into these, which libpq quotes in its messages.
static bool holds_stray_text(const PQconninfoOption *option, bool is_url) {
	if (option->val == NULL || option->val[0] == '\0')
		return false;
	if (strcmp(option->keyword, "port") == 0)
		return option->val[strspn(option->val, "0123456789,")] != '\0';
	return is_url &&
		(strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0) &&
		strchr(option->val + 1, '@') != NULL;
}

const char *session_url_fault(const char *url) {
	if (strncmp(url, "jdbc:", 5) == 0)
		return "it is a JDBC URL; leave out \"jdbc:\"";
	PQconninfoOption *options = PQconninfoParse(url, NULL);
	if (options == NULL)
		return "write postgresql://USER@HOST:PORT/DATABASE or \"host=HOST "
		       "dbname=DATABASE\", "
		       "with libpq's parameters only, and a % as %25";
	bool stray = false;
	for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
		stray |= holds_stray_text(option, strstr(url, "://") != NULL);
	PQconninfoFree(options);
	return stray ? "its host, port or database is malformed; in a password, write @ as %40 and "
		       "/ as %2F"
		     : NULL;
}

void session_close(struct session *session) {
	PQclear(session->result);
	PQfinish(session->connection);
	session->result = NULL;
	session->connection = NULL;
}

const char *session_diagnostic(const struct session *session, int field) {
	const char *text = PQresultErrorField(session->result, field);
	return text != NULL ? text : "";
}

static enum trouble trouble_of(const char *state) {
	// Connection, rollback, too many connections, shutdown, idle for too long, and a standby.
	static const char *const passing[] = {"08", "40", "53300", "57P", "25P03", "25006"};
	for (size_t i = 0; i < COUNT_OF(passing); i++)
		if (strncmp(state, passing[i], strlen(passing[i])) == 0)
			return TROUBLE_PASSING;
	return TROUBLE_FATAL;
}

// libpq's own message, of which the first line says it all.
static int fail_connection(struct session *session) {
	const char *text = PQerrorMessage(session->connection);
	session->trouble = TROUBLE_PASSING;
	return weir_fail(session->error, "PostgreSQL: %.*s", (int)strcspn(text, "\n"), text);
}

static int fail_statement(struct session *session) {
	const char *state = session_diagnostic(session, PG_DIAG_SQLSTATE);
	const char *detail = session_diagnostic(session, PG_DIAG_MESSAGE_DETAIL);
	if (*state == '\0')
		return fail_connection(session);
	session->trouble = trouble_of(state);
	// A table is locked before there is any row to give as context.
	if (strcmp(state, "55P03") == 0)
		session->trouble = *session_diagnostic(session, PG_DIAG_CONTEXT) == '\0'
			? TROUBLE_TABLE_LOCKED
			: TROUBLE_ROW_LOCKED;
	return weir_fail(
		session->error, "PostgreSQL: %.400s (%s)%s%.300s",
		session_diagnostic(session, PG_DIAG_MESSAGE_PRIMARY), state, *detail ? ": " : "",
		detail);
}

// libpq gives a refused login's SQLSTATE only inside its verbose message, as ":  28P01: ".
static int fail_login(struct session *session) {
	fail_connection(session);
	const char *state = strstr(PQerrorMessage(session->connection), ":  ");
	if (PQconnectionNeedsPassword(session->connection))
		session->trouble = TROUBLE_FATAL;
	else if (state != NULL && isdigit((uint8_t)state[3]))
		session->trouble = trouble_of(state + 3);
	return -1;
}

static void on_notice(void *unused, const char *text) {
	(void)unused;
	log_line(LOG_DETAIL, "PostgreSQL: %.*s", (int)strcspn(text, "\n"), text);
}

static int await_login(struct session *session) {
	uint64_t end = clock_now() + CONNECT_TIMEOUT;
	PostgresPollingStatusType status = PQstatus(session->connection) == CONNECTION_BAD
		? PGRES_POLLING_FAILED
		: PGRES_POLLING_WRITING;
	for (; status != PGRES_POLLING_OK; status = PQconnectPoll(session->connection)) {
		if (status == PGRES_POLLING_FAILED)
			return fail_login(session);
		if (weir_wait(
			    session->endpoint, PQsocket(session->connection),
			    status == PGRES_POLLING_READING ? POLLIN : POLLOUT,
			    end - min_u64(end, clock_now())) != 0)
			return WEIR_CLOSED;
		if (clock_now() >= end) {
			session->trouble = TROUBLE_PASSING;
			return weir_fail(session->error, "PostgreSQL does not answer");
		}
	}
	return 0;
}

int session_open(struct session *session) {
	// The URL overrides what comes before it. The timeouts notice a server that has vanished.
	const char *const names[] = {
		"fallback_application_name",
		"keepalives_idle",
		"keepalives_interval",
		"tcp_user_timeout",
		"dbname",
		"client_encoding",
		NULL};
	const char *const values[] = {"weir", "20", "10", "60000", session->url, "UTF8", NULL};
	session->connection = PQconnectStartParams(names, values, true);
	PQsetErrorVerbosity(session->connection, PQERRORS_VERBOSE);
	PQsetNoticeProcessor(session->connection, on_notice, NULL);
	int result = await_login(session);
	if (result == 0 && PQsetnonblocking(session->connection, true) != 0)
		return fail_connection(session);
	session->reached |= result == 0;
	return result;
}

static int await(struct session *session, short events) {
	if (PQsocket(session->connection) < 0)
		return fail_connection(session);
	if (weir_wait(session->endpoint, PQsocket(session->connection), events, -1) != 0)
		return WEIR_CLOSED;
	return PQconsumeInput(session->connection) ? 0 : fail_connection(session);
}

static int flush(struct session *session) {
	int result = 0;
	for (int left; result == 0 && (left = PQflush(session->connection)) != 0;)
		result = left < 0 ? fail_connection(session) : await(session, POLLIN | POLLOUT);
	return result;
}

int session_settle(struct session *session) {
	for (;;) {
		while (PQisBusy(session->connection)) {
			int result = await(session, POLLIN);
			if (result != 0)
				return result;
		}
		PGresult *next = PQgetResult(session->connection);
		if (next == NULL)
			return 0;
		PQclear(session->result);
		session->result = next;
		ExecStatusType status = PQresultStatus(next);
		if (status == PGRES_COPY_IN)
			return 0;
		if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
			return fail_statement(session);
	}
}

int session_run(struct session *session, const char *sql, const char *const *values) {
	int count = 0;
	while (values != NULL && values[count] != NULL)
		count++;
	int sent = values == NULL
		? PQsendQuery(session->connection, sql)
		: PQsendQueryParams(session->connection, sql, count, NULL, values, NULL, NULL, 0);
	int result = sent ? flush(session) : fail_connection(session);
	return result == 0 ? session_settle(session) : result;
}

int session_copy(struct session *session, const char *sql, struct weir_bytes rows) {
	// The server starts on a message only when it has all of it.
	const size_t message_size = 64 * KIB;
	int result = session_run(session, sql, NULL);
	while (result == 0 && rows.size > 0) {
		size_t size = min_u64(rows.size, message_size);
		const char *message = (const char *)bytes_take(&rows, size);
		result = PQputCopyData(session->connection, message, size) == 1
			? flush(session)
			: fail_connection(session);
	}
	if (result != 0)
		return result;
	return PQputCopyEnd(session->connection, NULL) == 1 ? flush(session)
							    : fail_connection(session);
}
