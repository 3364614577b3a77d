#include "drivers/connectors/postgres/marker.h"

#include "dataplane/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define COLUMNS \
	"(run text, stage text, target text, writer integer, checkpoint bigint NOT NULL, " \
	"epoch bigint NOT NULL, committed_at timestamptz NOT NULL DEFAULT now(), " \
	"PRIMARY KEY (run, stage, target, writer))"

// With a quoted schema of 63 bytes.
enum { STATEMENT_MAX = 1024 };

struct digits {
	char text[24];
};

static struct digits digits_of(uint64_t number) {
	struct digits digits;
	snprintf(digits.text, sizeof(digits.text), "%" PRIu64, number);
	return digits;
}

// $1 to $6 are the columns, in their order.
static int run_for(const struct marker *marker, const char *sql, uint64_t checkpoint) {
	struct digits numbers[] = {
		digits_of(marker->spool->writer), digits_of(checkpoint),
		digits_of(marker->spool->epoch)};
	return session_run(
		marker->session, sql,
		VALUES(marker->task->run->id, weir_stage_info(marker->task->stage)->name,
	               marker->table->bare, numbers[0].text, numbers[1].text, numbers[2].text));
}

static int create_if_missing(const struct marker *marker) {
	struct session *session = marker->session;
	int result = session_run(
		session, "SELECT WHERE to_regclass($1 || '.weir_commits') IS NULL",
		VALUES(marker->table->schema));
	if (result != 0 || PQntuples(session->result) == 0)
		return result;
	// IF NOT EXISTS alone fails when two writers race.
	char sql[STATEMENT_MAX];
	snprintf(
		sql, sizeof(sql),
		"SELECT pg_advisory_xact_lock(x'77656972'::bigint);"
		"CREATE TABLE IF NOT EXISTS %s.weir_commits " COLUMNS,
		marker->table->schema);
	result = session_run(session, sql, NULL);
	if (result != -1 || session->trouble != TROUBLE_FATAL)
		return result;
	return error_prefix(
		session->error,
		"weir needs SELECT, INSERT and UPDATE on this table, and cannot make it: CREATE "
		"TABLE %s.weir_commits " COLUMNS,
		marker->table->schema);
}

int marker_check(const struct marker *marker) {
	struct session *session = marker->session;
	const struct weir_run *run = marker->task->run;
	// A later epoch with no later checkpoint went on from an earlier savepoint.
	char sql[STATEMENT_MAX];
	snprintf(
		sql, sizeof(sql),
		"SELECT max(checkpoint) FILTER (WHERE writer = $4),"
		" max(checkpoint) FILTER (WHERE checkpoint > $5 OR epoch > $6) "
		"FROM %s.weir_commits WHERE run = $1 AND stage = $2 AND target = $3",
		marker->table->schema);
	int result = create_if_missing(marker);
	if (result == 0)
		result = run_for(marker, sql, run->restored);
	if (result != 0)
		return result;
	session->trouble = TROUBLE_FATAL;
	if (!PQgetisnull(session->result, 0, 1))
		return weir_reject(
			session->error,
			"table %s has rows that run %s wrote after checkpoint %" PRIu64
			" was taken, which a restore would repeat; restore a later one, or set "
			"'table' to another table",
			marker->table->qualified, run->id, run->restored);
	return spool_check_marker(
		marker->spool, strtoull(PQgetvalue(session->result, 0, 0), NULL, 10),
		session->error);
}

int marker_advance(const struct marker *marker, uint64_t checkpoint, bool *advanced) {
	char sql[STATEMENT_MAX];
	snprintf(
		sql, sizeof(sql),
		"INSERT INTO %s.weir_commits AS old (run, stage, target, writer, checkpoint, "
		"epoch) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (run, stage, target, writer) "
		"DO UPDATE SET checkpoint = $5, epoch = $6, committed_at = now() WHERE "
		"old.checkpoint < $5 RETURNING 1",
		marker->table->schema);
	int result = run_for(marker, sql, checkpoint);
	*advanced = result == 0 && PQntuples(marker->session->result) == 1;
	return result;
}
