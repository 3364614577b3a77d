#include "drivers/connectors/postgres/earlier_output.h"

#include "drivers/connectors/postgres/loader.h"
#include "drivers/connectors/postgres/login.h"

#include <stdio.h>
#include <string.h>

struct earlier_output {
	struct pg_session session;
	struct pg_table table;
	struct commit_marker newest; // exists if the run has committed to the table
};

static int
find_commits(struct earlier_output *output, const struct weir_stage *stage, const char *run) {
	struct pg_session *session = &output->session;
	int result = login_to_primary(session);
	if (result == 0)
		result = session_run(session, "SET lock_timeout = '10s'", NULL);
	if (result == 0)
		result = table_find(&output->table, session, weir_option_text(stage, "table"));
	if (result != 0 || output->table.found == NULL)
		return result;
	const struct pg_markers markers = {session, &output->table, stage, run};
	bool exists = false;
	result = markers_have_table(&markers, &exists);
	return exists ? markers_read_newest(&markers, &output->newest) : result;
}

// A table that the user may not read is taken to have the rows that were committed to it.
static int find_rows(struct earlier_output *output, bool *found) {
	struct pg_session *session = &output->session;
	*found = false;
	if (!output->newest.exists)
		return 0;
	char sql[320]; // a quoted name takes 128 bytes at most
	snprintf(sql, sizeof(sql), "SELECT FROM %s LIMIT 1", output->table.qualified);
	if (session_run(session, sql, NULL) == 0) {
		*found = PQntuples(session->result) > 0;
		return 0;
	}
	*found = strcmp(session_diagnostic(session, PG_DIAG_SQLSTATE), "42501") == 0;
	if (*found)
		*session->error = (struct weir_error){0};
	return *found ? 0 : -1;
}

static void earlier_output_free(struct earlier_output *output) {
	session_close(&output->session);
	table_free(&output->table);
}

static int check_start(
	struct earlier_output *output, const struct weir_stage *stage, const struct weir_run *run,
	bool resumes) {
	struct weir_error *error = output->session.error;
	const char *name = weir_option_text(stage, "table");
	const char *replaced = committer_replaced_run(stage, run);
	if (find_commits(output, stage, replaced != NULL ? replaced : run->id) != 0) {
		// The tasks check a savepoint again, and they can wait for a server that is away.
		if (replaced != NULL || output->session.failure == PG_FATAL)
			return -1;
		*error = (struct weir_error){0};
		return 0;
	}
	if (output->table.found == NULL)
		return committer_reject_absent(&postgres_target, name, error);
	if (table_check_durable(&output->table, stage, error) < 0)
		return -1;
	if (replaced == NULL)
		return !resumes && output->newest.checkpoint > run->restored
			? committer_reject_repeat(&postgres_target, name, run, error)
			: 0;
	bool found = false;
	if (find_rows(output, &found) < 0)
		return -1;
	return found ? committer_reject_rerun(&postgres_target, stage, run, error) : 0;
}

int earlier_output_admit(
	const struct weir_stage *stage, const struct weir_run *run, bool resumes,
	struct weir_error *error) {
	if (!weir_stage_is_here(stage, 0) ||
	    (!resumes && run->restored == 0 && run->replaces[0] == '\0'))
		return 0;
	struct earlier_output output = {login_session_for(stage, NULL, error)};
	int result = check_start(&output, stage, run, resumes);
	earlier_output_free(&output);
	return result;
}

int earlier_output_measure(
	const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
	struct weir_error *error) {
	struct earlier_output output = {login_session_for(stage, NULL, error)};
	bool found = false;
	int result = find_commits(&output, stage, run->id) == 0 ? find_rows(&output, &found) : -1;
	earlier_output_free(&output);
	*amount = found;
	return result;
}
