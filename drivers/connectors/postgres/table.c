#include "drivers/connectors/postgres/table.h"

#include "dataplane/base/error.h"
#include "dataplane/base/nearest.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/postgres/rows.h"

// One row for each column.
enum { SCHEMA, QUALIFIED, BARE, HAS_TRIGGERS, COLUMN, QUOTED_COLUMN };

// The name as it is; failing that, as SQL would read it.
static const char lookup[] =
	"WITH found AS ( SELECT c.oid, nspname, relname FROM pg_catalog.pg_class c JOIN "
	"pg_catalog.pg_namespace n ON n.oid = relnamespace,  LATERAL (VALUES (1, relname::text, "
	"false), (2, nspname || '.' || relname, true),   (3, '\"' || replace(relname, '\"', "
	"'\"\"') || '\"', false),   (4, format('%I.%I', nspname, relname), true)) AS "
	"spelling(rank, name, qualified) WHERE relkind IN ('r', 'p', 'f', 'v') AND name IN ($1, "
	"lower($1))  AND (qualified OR pg_catalog.pg_table_is_visible(c.oid)) ORDER BY name <> $1, "
	"rank LIMIT 1)SELECT quote_ident(nspname), format('%I.%I', nspname, relname), relname, "
	"EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = found.oid AND NOT "
	"tgisinternal), attname, quote_ident(attname) FROM found JOIN pg_catalog.pg_attribute ON "
	"attrelid = found.oid WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum";

int table_find(struct table *table, struct session *session, const char *name) {
	table_free(table);
	int result = session_run(session, lookup, VALUES(name));
	if (result != 0 || PQntuples(session->result) == 0)
		return result;
	PGresult *found = session->result;
	session->result = NULL;
	*table = (struct table){
		found, PQgetvalue(found, 0, SCHEMA), PQgetvalue(found, 0, QUALIFIED),
		PQgetvalue(found, 0, BARE), *PQgetvalue(found, 0, HAS_TRIGGERS) == 't'};
	return 0;
}

void table_free(struct table *table) {
	PQclear(table->found);
	*table = (struct table){0};
}

// The quoted name of the column called `name`, or else of the only one with a like name.
static const char *
match_column(const struct table *table, const char *name, struct weir_error *error) {
	struct nearest nearest = {.typed = name};
	const char *alike = NULL;
	int alike_count = 0;
	for (int row = 0; row < PQntuples(table->found); row++) {
		const char *column = PQgetvalue(table->found, row, COLUMN);
		const char *quoted = PQgetvalue(table->found, row, QUOTED_COLUMN);
		if (strcmp(column, name) == 0)
			return quoted;
		if (names_alike(text_of(column), text_of(name)) && alike_count++ == 0)
			alike = quoted;
		nearest_offer(&nearest, column);
	}
	if (alike_count == 1)
		return alike;
	if (strcmp(name, "line") == 0 && PQntuples(table->found) == 1)
		return PQgetvalue(table->found, 0, QUOTED_COLUMN);
	weir_reject(
		error, "table %s has %s '%.*s'; the nearest is '%s'", table->qualified,
		alike_count == 0 ? "no column" : "several columns like", EXCERPT(text_of(name)),
		nearest.best != NULL ? nearest.best : "");
	return NULL;
}

static void append(struct buffer *statement, const char *text) {
	buffer_append(statement, text, strlen(text));
}

int table_copy_statement(
	const struct table *table, struct weir_bytes names, struct buffer *statement,
	struct weir_error *error) {
	statement->size = 0;
	append(statement, "COPY ");
	append(statement, table->qualified);
	for (const char *joint = " ("; names.size > 0; joint = ", ") {
		const char *name =
			(const char *)bytes_take(&names, strnlen(names.data, names.size) + 1);
		if (name == NULL)
			return weir_fail(error, "the saved column names are malformed");
		const char *column = match_column(table, name, error);
		if (column == NULL)
			return -1;
		append(statement, joint);
		append(statement, column);
	}
	append(statement, ") FROM STDIN " COPY_OPTIONS);
	buffer_append(statement, "", 1);
	return statement->failed ? error_no_memory(error) : 0;
}
