#include "drivers/connectors/elasticsearch/writer.h"

#include "dataplane/base/error.h"
#include "drivers/connectors/elasticsearch/bulk.h"
#include "drivers/connectors/elasticsearch/commit_marker.h"
#include "drivers/connectors/elasticsearch/documents.h"
#include "drivers/connectors/elasticsearch/index.h"
#include "drivers/connectors/rows/row_sink.h"
#include "drivers/os/clock.h"

#include <stdlib.h>
#include <string.h>

// A lost connection repeats at most this much of a commit.
#define SPLIT_SIZE (4 * MIB)

struct es_writer {
	struct committer committer;
	struct es_client client;
	struct es_bulk bulk;
	struct document_head next; // for the next batch
	bool takes_totals;
	uint64_t sent_records; // without checkpoints
	// No request of this task has had items from beyond this offset in this checkpoint's.
	uint64_t sent_checkpoint;
	uint64_t sent_offset;
};

static struct es_markers markers_of(struct es_writer *writer, const struct write_ahead_log *log) {
	return (struct es_markers){&writer->client, writer->committer.run->id, log->target};
}

// The server creates an index for its first document, so one is missing only if it had some.
static int open_index(void *sink, const struct write_ahead_log *log) {
	struct es_writer *writer = sink;
	enum es_index_kind kind = ES_INDEX_ABSENT;
	int result = es_check_index(&writer->client, log->target, &kind);
	return result == 0 && kind == ES_INDEX_ABSENT && log->committed != 0 ? COMMIT_NO_TARGET
									     : result;
}

static void close_index(void *sink) {
	es_client_close(&((struct es_writer *)sink)->client);
}

static enum commit_failure classify(void *sink) {
	return ((struct es_writer *)sink)->client.transient ? COMMIT_RETRY : COMMIT_FATAL;
}

static int
read_marker(void *sink, const struct write_ahead_log *log, struct commit_marker *marker) {
	struct es_writer *writer = sink;
	const struct es_markers markers = markers_of(writer, log);
	struct es_marker found = {0};
	// The next document would create a deleted index anew. The next `open` reports the loss.
	int result = open_index(sink, log);
	if (result == COMMIT_NO_TARGET) {
		writer->client.transient = true;
		return weir_fail(writer->client.error, "index %s is gone", log->target);
	}
	if (result == 0)
		result = es_markers_read(&markers, log->writer, &found);
	*marker = found.done;
	return result;
}

static int
read_newest(void *sink, const struct write_ahead_log *log, struct commit_marker *newest) {
	const struct es_markers markers = markers_of(sink, log);
	return es_markers_read_newest(&markers, newest);
}

static bool is_same(struct commit_marker a, struct commit_marker b) {
	return a.exists == b.exists && a.epoch == b.epoch && a.checkpoint == b.checkpoint &&
		a.offset == b.offset;
}

// A restored checkpoint's items may have been sent by an earlier process.
static int
send_items(struct es_writer *writer, const struct commit_request *request, uint64_t checkpoint) {
	const uint64_t end = request->from.offset + request->items.size;
	writer->bulk.in_doubt |= checkpoint <= writer->committer.run->restored ||
		checkpoint < writer->sent_checkpoint ||
		(checkpoint == writer->sent_checkpoint &&
	         request->from.offset < writer->sent_offset);
	if (checkpoint >= writer->sent_checkpoint) {
		writer->sent_offset = checkpoint > writer->sent_checkpoint
			? end
			: max_u64(writer->sent_offset, end);
		writer->sent_checkpoint = checkpoint;
	}
	return es_bulk_send(&writer->bulk, request->log, request->items);
}

static int commit(void *sink, struct commit_request *request) {
	struct es_writer *writer = sink;
	const struct write_ahead_log *log = request->log;
	const struct es_markers markers = markers_of(writer, log);
	struct es_marker marker;
	int result = es_markers_read(&markers, log->writer, &marker);
	if (result != 0)
		return result;
	if (!is_same(marker.done, request->from))
		return es_markers_fail_moved(&markers);
	struct commit_marker begun = request->to;
	if (request->transaction != NULL)
		begun = (struct commit_marker){
			true, request->to.epoch, request->transaction->checkpoint};
	bool has_begun = is_same(marker.begun, begun);
	marker.begun = begun;
	if (request->items.size > 0 &&
	    ((!has_begun && (result = es_markers_write(&markers, log->writer, &marker)) != 0) ||
	     (result = send_items(writer, request, begun.checkpoint)) != 0))
		return result;
	marker.done = request->to;
	request->sent = true;
	if ((result = es_markers_write(&markers, log->writer, &marker)) == 0 &&
	    request->to.offset == 0) {
		row_sink_log_skipped(&writer->committer, request, writer->bulk.skipped);
		writer->bulk.skipped = 0;
	}
	return result;
}

const struct commit_target es_target = {
	.kind = "index",
	.unit = "documents",
	.open = open_index,
	.close = close_index,
	.classify = classify,
	.read_marker = read_marker,
	.read_newest = read_newest,
	.commit = commit,
};

// Any column can hold text.
static int match_columns(void *sink, struct weir_bytes names, struct buffer *types) {
	for (size_t i = 0; i < names.size; i++)
		if (((const char *)names.data)[i] == '\0')
			buffer_append(types, &(uint8_t){COLUMN_TEXT}, 1);
	return types->failed ? error_no_memory(((struct es_writer *)sink)->client.error) : 0;
}

static void write_head(void *sink, const struct schema *schema, uint64_t rows, uint8_t *head) {
	struct es_writer *writer = sink;
	writer->next.shape = writer->takes_totals ? SHAPE_TOTAL : SHAPE_FIELDS;
	if (schema->content == CONTENT_JSON_LINES)
		writer->next.shape = SHAPE_JSON;
	memcpy(head, &writer->next, sizeof(writer->next));
	writer->next.first_number += rows;
}

static int send_at_once(void *sink) {
	struct es_writer *writer = sink;
	struct write_ahead_log *log = committer_log(&writer->committer);
	uint64_t start = clock_now();
	int result = es_bulk_send(&writer->bulk, log, buffer_bytes(&log->first->items));
	if (result != 0)
		return result;
	committer_time_write(
		&writer->committer, log->first->records - writer->sent_records, clock_now() - start,
		true);
	writer->sent_records = log->first->records;
	wal_drop_first_items(log);
	return 0;
}

static int write_ahead(void *sink, enum copy_wait wait) {
	struct committer *committer = &((struct es_writer *)sink)->committer;
	(void)wait;
	if (committer->stage->info.checkpoints || committer_log(committer)->size == 0)
		return 0;
	committer_set_writes_ahead(committer, true);
	return committer_run(committer, send_at_once);
}

int es_writer_run(struct weir_task *task, struct weir_endpoint *endpoint) {
	static const struct row_target rows = {
		match_columns, write_ahead, .head_size = sizeof(struct document_head),
		.write_head = write_head};
	const struct weir_stage *stage = weir_task_info(task)->stage;
	struct es_writer writer = {
		.committer = {&es_target, &writer, task, endpoint, SPLIT_SIZE},
		// The first search shows a missing right now, and not after a failure.
		.bulk = {&writer.committer, &writer.client, .in_doubt = true},
		.takes_totals = row_sink_takes_totals(stage)};
	arc4random_buf(writer.next.series, sizeof(writer.next.series));
	es_client_init(&writer.client, stage, endpoint, weir_task_error(task));
	int result = row_sink_run(&writer.committer, &rows);
	es_bulk_free(&writer.bulk);
	return result;
}
