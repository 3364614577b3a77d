// The table weir_commits, in the target's schema, which holds each writer's commit marker.
#pragma once

#include "drivers/connectors/committer/committer.h"
#include "drivers/connectors/postgres/table.h"

// The markers of one run and stage for one table.
struct pg_markers {
	struct pg_session *session;
	const struct pg_table *table;
	const struct weir_stage *stage;
	const char *run;
};

// These return 0, WEIR_CLOSED or -1.

int markers_have_table(const struct pg_markers *markers, bool *exists);
int markers_create_table(const struct pg_markers *markers);
int markers_read(const struct pg_markers *markers, uint32_t writer, struct commit_marker *marker);
// Leaves `newest` alone if no writer has committed.
int markers_read_newest(const struct pg_markers *markers, struct commit_marker *newest);
// In a transaction. Waits for any other that is moving the same marker, and fails, as a transient
// failure, unless the marker is still the request's `from`.
int markers_move(const struct pg_markers *markers, const struct commit_request *request);
