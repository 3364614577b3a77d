#include "drivers/connectors/postgres/table.h"

#include "dataplane/base/error.h"
#include "dataplane/base/nearest.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/postgres/rows.h"

// The lookup gives one row for each column.
enum {
	SCHEMA,
	QUALIFIED,
	BARE,
	NOT_DURABLE,
	HAS_TRIGGERS,
	COLUMN,
	QUOTED_COLUMN,
	IS_TEXT,
	IS_BYTEA
};

// Takes the name as it is spelled in the catalog, or else as SQL would read it. A domain has the
// category and the output function of its base type.
// clang-format off
static const char lookup[] =
	"WITH RECURSIVE found AS ("
	" SELECT c.oid, nspname, relname"
	" FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace,"
	"  LATERAL (VALUES (1, relname::text, false), (2, nspname || '.' || relname, true),"
	"   (3, '\"' || replace(relname, '\"', '\"\"') || '\"', false),"
	"   (4, format('%I.%I', nspname, relname), true)) AS spelling(rank, name, qualified)"
	" WHERE relkind IN ('r', 'p', 'f', 'v') AND name IN ($1, lower($1))"
	"  AND (qualified OR pg_catalog.pg_table_is_visible(c.oid))"
	" ORDER BY name <> $1, rank LIMIT 1"
	"), tree AS ("
	" SELECT oid FROM found UNION"
	" SELECT inhrelid FROM tree JOIN pg_catalog.pg_inherits ON inhparent = tree.oid"
	"  JOIN pg_catalog.pg_class c ON c.oid = inhrelid AND relispartition"
	") SELECT quote_ident(nspname), format('%I.%I', nspname, relname), relname,"
	" (SELECT oid::regclass || CASE relkind WHEN 'f' THEN ' is a foreign table' ELSE ' is unlogged' END"
	"  FROM tree JOIN pg_catalog.pg_class USING (oid)"
	"  WHERE relkind = 'f' OR (relkind = 'r' AND relpersistence <> 'p') LIMIT 1),"
	" EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = found.oid AND NOT tgisinternal),"
	" attname, quote_ident(attname), typcategory = 'S', typoutput = 'pg_catalog.byteaout'::regproc"
	" FROM found JOIN pg_catalog.pg_attribute ON attrelid = found.oid"
	"  JOIN pg_catalog.pg_type t ON t.oid = atttypid"
	" WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum";
// clang-format on

static bool is_true(const PGresult *found, int row, int field) {
	return *PQgetvalue(found, row, field) == 't';
}

int table_find(struct pg_table *table, struct pg_session *session, const char *name) {
	table_free(table);
	int result = session_run(session, lookup, VALUES(name));
	if (result != 0 || PQntuples(session->result) == 0)
		return result;
	PGresult *found = session->result;
	session->result = NULL;
	*table = (struct pg_table){
		.found = found,
		.schema = PQgetvalue(found, 0, SCHEMA),
		.qualified = PQgetvalue(found, 0, QUALIFIED),
		.bare = PQgetvalue(found, 0, BARE),
		.not_durable = PQgetvalue(found, 0, NOT_DURABLE),
		.has_triggers = is_true(found, 0, HAS_TRIGGERS),
	};
	return 0;
}

void table_free(struct pg_table *table) {
	PQclear(table->found);
	*table = (struct pg_table){0};
}

int table_check_durable(
	const struct pg_table *table, const struct weir_stage *stage, struct weir_error *error) {
	if (*table->not_durable == '\0' || !weir_option_integer(stage, "require-durable"))
		return 0;
	return weir_reject(
		error,
		"%s, so a crash of the server could lose or repeat its rows unnoticed; write to a "
		"logged table, or accept that with 'require-durable: false'",
		table->not_durable);
}

// Returns the row of the column called `name`, or else of the only one that matches by names_alike,
// or -1.
static int match_column(const struct pg_table *table, const char *name, struct weir_error *error) {
	struct nearest nearest = {.typed = name};
	int alike = 0;
	int alike_count = 0;
	for (int row = 0; row < PQntuples(table->found); row++) {
		const char *column = PQgetvalue(table->found, row, COLUMN);
		if (strcmp(column, name) == 0)
			return row;
		if (names_alike(text_of(column), text_of(name)) && alike_count++ == 0)
			alike = row;
		nearest_offer(&nearest, column);
	}
	if (alike_count == 1)
		return alike;
	if (strcmp(name, "line") == 0 && PQntuples(table->found) == 1)
		return 0;
	return weir_reject(
		error, "table %s has %s '%.*s'; the nearest is '%s'", table->qualified,
		alike_count == 0 ? "no column" : "several columns like", EXCERPT(text_of(name)),
		nearest.best != NULL ? nearest.best : "");
}

int table_match_columns(
	const struct pg_table *table, struct weir_bytes names, struct buffer *list,
	struct buffer *types, struct weir_error *error) {
	while (names.size > 0) {
		const char *name =
			(const char *)bytes_take(&names, strnlen(names.data, names.size) + 1);
		if (name == NULL)
			return weir_fail(error, "the saved column names are malformed");
		int row = match_column(table, name, error);
		if (row < 0)
			return -1;
		const char *quoted = PQgetvalue(table->found, row, QUOTED_COLUMN);
		buffer_append(list, quoted, strlen(quoted));
		if (names.size > 0)
			buffer_append(list, ",", 1);
		uint8_t type = is_true(table->found, row, IS_TEXT) ? COLUMN_TEXT : COLUMN_OTHER;
		if (is_true(table->found, row, IS_BYTEA))
			type = COLUMN_BYTEA;
		buffer_append(types, &type, 1);
	}
	return list->failed || types->failed ? error_no_memory(error) : 0;
}
