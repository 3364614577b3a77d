#include "drivers/connectors/postgres/delivery.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/postgres/rows.h"
#include "drivers/connectors/spool/retry.h"

#include <stdio.h>
#include <stdlib.h>

// A commit must survive a crash of the server, and a dead host's transaction must end.
#define BEGIN \
	"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL tcp_keepalives_idle = 20;" \
	"SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3;" \
	"SELECT set_config('synchronous_commit', 'local', true)" \
	" WHERE current_setting('synchronous_commit') = 'off';"
// Two writers with the same key would otherwise wait for ever: one for the other's transaction, and
// that for a checkpoint which the first holds up.
#define WAIT_BRIEFLY "SET LOCAL lock_timeout = '3s';"
#define GIVE_WAY "SET LOCAL idle_in_transaction_session_timeout = '60s'"

enum { ROW_SHOWN_MAX = 200 };

typedef int step(struct delivery *delivery);

static const struct weir_stage_info *stage_of(const struct delivery *delivery) {
	return weir_stage_info(weir_task_info(delivery->task)->stage);
}

static struct marker marker_of(const struct delivery *delivery) {
	return (struct marker){
		delivery->session, &delivery->table, weir_task_info(delivery->task),
		delivery->spool};
}

static int fatal(struct delivery *delivery) {
	delivery->session->trouble = TROUBLE_FATAL;
	return -1;
}

// The server's context has a line "COPY TABLE, line NUMBER", in its own language.
static int name_row(struct delivery *delivery) {
	struct session *session = delivery->session;
	char lead[80];
	int size = snprintf(lead, sizeof(lead), "COPY %s, ", delivery->table.bare);
	const char *place = strstr(session_diagnostic(session, PG_DIAG_CONTEXT), lead);
	if (place == NULL)
		return error_prefix(session->error, "table %s", delivery->table.qualified);
	place += size;
	uint64_t number = strtoull(place + strcspn(place, "0123456789"), NULL, 10);
	struct weir_bytes items = buffer_bytes(&delivery->spool->first->items);
	struct weir_bytes batch = {0};
	bytes_take(&items, delivery->last_sent);
	spool_next_item(&items, &batch);
	struct weir_bytes row = rows_line(batch, number);
	size_t shown =
		text_utf8_size((struct weir_bytes){row.data, min_u64(row.size, ROW_SHOWN_MAX)});
	return error_prefix(
		session->error, "table %s, row '%.*s'%s", delivery->table.qualified, (int)shown,
		(const char *)row.data, shown < row.size ? "..." : "");
}

static int settle_copy(struct delivery *delivery) {
	if (!delivery->copying)
		return 0;
	delivery->copying = false;
	int result = session_settle(delivery->session);
	return result == -1 && delivery->session->trouble != TROUBLE_PASSING ? name_row(delivery)
									     : result;
}

static int begin(struct delivery *delivery, const char *sql) {
	if (delivery->in_transaction)
		return 0;
	if (table_copy_statement(
		    &delivery->table, buffer_bytes(&delivery->spool->heading), &delivery->statement,
		    delivery->session->error) < 0)
		return fatal(delivery);
	delivery->in_transaction = true;
	delivery->sent = 0;
	return session_run(delivery->session, sql, NULL);
}

static int send_rest(struct delivery *delivery) {
	const struct buffer *all = &delivery->spool->first->items;
	struct weir_bytes rest = buffer_bytes(all);
	bytes_take(&rest, delivery->sent);
	int result = 0;
	for (struct weir_bytes batch; result == 0 && spool_next_item(&rest, &batch);) {
		if ((result = settle_copy(delivery)) != 0)
			break;
		delivery->last_sent = delivery->sent;
		delivery->sent = all->size - rest.size;
		delivery->copying = true;
		result = session_copy(delivery->session, (char *)delivery->statement.data, batch);
	}
	return result;
}

static int try_open(struct delivery *delivery) {
	int result = table_find(&delivery->table, delivery->session, delivery->spool->target);
	if (result != 0 || delivery->table.found == NULL)
		return result;
	// Triggers may take locks that other writers need.
	delivery->copies_ahead =
		!delivery->table.has_triggers || stage_of(delivery)->parallelism == 1;
	struct marker marker = marker_of(delivery);
	return marker_check(&marker);
}

static int try_send(struct delivery *delivery) {
	int result = begin(
		delivery,
		stage_of(delivery)->checkpoints ? BEGIN WAIT_BRIEFLY GIVE_WAY : BEGIN WAIT_BRIEFLY);
	return result == 0 ? send_rest(delivery) : result;
}

static int try_send_all(struct delivery *delivery) {
	int result = try_send(delivery);
	return result == 0 ? settle_copy(delivery) : result;
}

static int end(struct delivery *delivery, const char *sql) {
	delivery->in_transaction = false;
	return session_run(delivery->session, sql, NULL);
}

static int try_commit(struct delivery *delivery) {
	struct weir_error *error = delivery->session->error;
	const struct marker marker = marker_of(delivery);
	uint64_t checkpoint = delivery->spool->first->checkpoint;
	bool anew = !delivery->in_transaction;
	bool advanced = false;
	int result = anew ? begin(delivery, BEGIN) : settle_copy(delivery);
	if (result != 0 || (result = marker_advance(&marker, checkpoint, &advanced)) != 0)
		return result;
	if (!advanced && (delivery->restored || delivery->commit_sent))
		return end(delivery, "ROLLBACK");
	if (!advanced) {
		weir_fail(
			error, "another job from the same savepoint is writing to table %s",
			delivery->table.qualified);
		return fatal(delivery);
	}
	if (anew && delivery->incomplete) {
		weir_fail(error, "the commit was lost, and its rows were more than spool-size");
		return fatal(delivery);
	}
	if ((result = send_rest(delivery)) != 0 || (result = settle_copy(delivery)) != 0)
		return result;
	delivery->commit_sent = true;
	return end(delivery, "COMMIT");
}

// Drops the transaction and decides what next: 0 to try again, 1 to leave it for the commit.
static int recover(struct delivery *delivery, bool ahead, uint32_t *failures) {
	struct session *session = delivery->session;
	session_close(session);
	delivery->in_transaction = delivery->copying = false;
	if (session->trouble == TROUBLE_FATAL)
		return -1;
	if (delivery->incomplete && !delivery->commit_sent)
		return error_prefix(
			session->error,
			"without checkpoints, more rows than spool-size cannot be sent again");
	if (session->trouble == TROUBLE_ROW_LOCKED && ahead) {
		log_line(
			LOG_NOTE, "%s; from now on rows are copied only when they are committed",
			session->error->text);
		*session->error = (struct weir_error){0};
		delivery->copies_ahead = false;
		return 1;
	}
	// Waiting for a locked table is backpressure, however long it takes.
	if (session->trouble == TROUBLE_TABLE_LOCKED) {
		*session->error = (struct weir_error){0};
		return 0;
	}
	if (session->trouble == TROUBLE_ROW_LOCKED && !stage_of(delivery)->checkpoints &&
	    delivery->spool->first->checkpoint == LOT_OPEN)
		return error_prefix(
			session->error,
			"another transaction holds a row's key; if it is this job's, set "
			"'connections: 1'");
	return retry_pause(delivery->task, session->endpoint, failures, session->reached);
}

// `ahead` work may be left for the commit.
static int persist(struct delivery *delivery, step *attempt, bool ahead) {
	for (uint32_t failures = 0;;) {
		struct session *session = delivery->session;
		int result = session->connection == NULL ? session_open(session) : 0;
		if (result == 0)
			result = attempt(delivery);
		if (result != -1)
			return result;
		if ((result = recover(delivery, ahead, &failures)) != 0)
			return result == 1 ? 0 : result;
	}
}

int delivery_open(struct delivery *delivery) {
	return persist(delivery, try_open, false);
}

int delivery_copy_ahead(struct delivery *delivery, bool settle) {
	if (!delivery->copies_ahead || delivery->spool->first == NULL)
		return 0;
	return persist(delivery, settle ? try_send_all : try_send, true);
}

int delivery_unload(struct delivery *delivery) {
	int result = persist(delivery, try_send_all, false);
	if (result == 0) {
		spool_empty_first(delivery->spool);
		delivery->sent = 0;
		delivery->incomplete = true;
	}
	return result;
}

int delivery_commit(struct delivery *delivery, uint64_t checkpoint) {
	while (spool_has_due(delivery->spool, checkpoint)) {
		int result = persist(delivery, try_commit, false);
		if (result != 0)
			return result;
		spool_retire_first(delivery->spool);
		delivery->commit_sent = delivery->incomplete = false;
	}
	return 0;
}

void delivery_free(struct delivery *delivery) {
	table_free(&delivery->table);
	buffer_free(&delivery->statement);
}
