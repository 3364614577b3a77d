#include "drivers/connectors/elasticsearch/bulk.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/elasticsearch/documents.h"
#include "drivers/connectors/elasticsearch/index.h"
#include "drivers/connectors/elasticsearch/rollover.h"
#include "drivers/connectors/rows/row_sink.h"
#include "drivers/os/backoff.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

// Amazon's smaller servers take 10 MiB.
#define REQUEST_SIZE (5 * MIB)
#define IDS_PER_SEARCH 1000
#define REFUSALS_PER_WARNING 15

struct bulk_document {
	size_t size; // of its two lines
	struct weir_bytes row;
	bool done;
};

static struct bulk_document *documents_of(const struct es_bulk *bulk, size_t *count) {
	*count = bulk->documents.size / sizeof(struct bulk_document);
	return (struct bulk_document *)bulk->documents.data;
}

// Status 400 also stands for a fault of the index, for which no row must be skipped.
static bool is_bad_row(long status, const json_t *error) {
	const char *type = es_error_type(error);
	const char *reason = json_string_value(json_object_get(error, "reason"));
	if (status != 400 || reason == NULL)
		return false;
	if (strcmp(type, "illegal_argument_exception") == 0)
		return strstr(reason, "no write index") == NULL &&
			strstr(reason, "pipeline with id") == NULL;
	return strstr(type, "pars") != NULL || strstr(type, "mapp") != NULL ||
		strstr(type, "x_content") != NULL;
}

// The error says what the server has against the document.
static int reject(struct es_bulk *bulk, const char *index, const struct bulk_document *document) {
	rows_blame("index", index, document->row, bulk->client->error);
	if (bad_records_are_skipped(bulk->committer->stage)) {
		row_sink_skip(bulk->committer, &bulk->skipped);
		return 0;
	}
	row_sink_offer_skip(bulk->committer);
	return -1;
}

// Returns 0 if the document is dealt with, WEIR_AGAIN if it must be sent again, or -1. The last two
// set the error.
static int
judge(struct es_bulk *bulk, const char *index, const struct bulk_document *document,
      const json_t *item) {
	struct es_client *client = bulk->client;
	const json_t *outcome = json_object_get(item, "create");
	const json_t *error = json_object_get(outcome, "error");
	long status = (long)json_integer_value(json_object_get(outcome, "status"));
	// A conflict means that an earlier attempt has stored this id.
	if (status / 100 == 2 ||
	    (status == 409 &&
	     strcmp(es_error_type(error), "version_conflict_engine_exception") == 0))
		return 0;
	es_fail(client, status, error);
	if (is_bad_row(status, error))
		return reject(bulk, index, document);
	rows_blame("index", index, document->row, client->error);
	// A shard may fail after it has stored the document.
	bulk->in_doubt |= status != 429;
	return client->transient ? WEIR_AGAIN : -1;
}

static void drop_done(struct es_bulk *bulk) {
	size_t count = 0;
	struct bulk_document *documents = documents_of(bulk, &count);
	const uint8_t *lines = bulk->body.data;
	size_t kept = 0;
	bulk->body.size = 0;
	for (size_t i = 0; i < count; i++) {
		const struct bulk_document document = documents[i];
		if (!document.done) {
			memmove(bulk->body.data + bulk->body.size, lines, document.size);
			bulk->body.size += document.size;
			documents[kept++] = document;
		}
		lines += document.size;
	}
	bulk->documents.size = kept * sizeof(*documents);
}

// Drops the documents that are dealt with, among the first `sent`. Without `items`, that is all of
// those. Returns as judge does.
static int settle(struct es_bulk *bulk, const char *index, size_t sent, const json_t *items) {
	struct bulk_document *documents = documents_of(bulk, &(size_t){0});
	struct weir_error refusal = {0};
	for (size_t i = 0; i < sent; i++) {
		int result = items != NULL
			? judge(bulk, index, &documents[i], json_array_get(items, i))
			: 0;
		if (result == -1)
			return -1;
		if (result == WEIR_AGAIN)
			refusal = *bulk->client->error;
		documents[i].done = result == 0;
	}
	drop_done(bulk);
	*bulk->client->error = refusal;
	return refusal.fault != 0 ? WEIR_AGAIN : 0;
}

// Marks those of the documents that the target has, and moves `lines` past them all.
static int mark_stored(
	struct es_bulk *bulk, const char *index, struct bulk_document *documents, size_t count,
	const uint8_t **lines) {
	json_t *ids = json_array();
	for (size_t i = 0; i < count; *lines += documents[i++].size) {
		struct weir_bytes id = document_id(*lines);
		if (json_array_append_new(ids, json_stringn(id.data, id.size)) < 0) {
			json_decref(ids);
			return error_no_memory(bulk->client->error);
		}
	}
	json_t *found = NULL;
	int result = es_rollover_find(bulk->client, index, json_incref(ids), &found);
	for (size_t i = 0; i < count; i++)
		documents[i].done =
			json_object_get(found, json_string_value(json_array_get(ids, i))) != NULL;
	json_decref(ids);
	json_decref(found);
	return result;
}

// Drops the documents that the target has, unless it would refuse them by itself.
static int drop_stored(struct es_bulk *bulk, const char *index) {
	if (!weir_option_integer(bulk->committer->stage, "check-replays"))
		return 0;
	enum es_index_kind kind = ES_INDEX_ABSENT;
	int result = es_check_index(bulk->client, index, &kind);
	if (result != 0 || kind != ES_INDEX_MAY_ROLL)
		return result;
	result = es_rollover_await_writes(bulk->client, index);
	size_t count = 0;
	struct bulk_document *documents = documents_of(bulk, &count);
	const uint8_t *lines = bulk->body.data;
	for (size_t i = 0; i < count && result == 0; i += IDS_PER_SEARCH)
		result = mark_stored(
			bulk, index, documents + i, min_u64(count - i, IDS_PER_SEARCH), &lines);
	drop_done(bulk);
	return result;
}

// Parsing every status would take a tenth of the time that the server takes for the documents.
static struct weir_bytes reply_if_all_created(size_t count, struct buffer *reply) {
	reply->size = 0;
	for (size_t i = 0; i < count; i++) {
		text_append(reply, i == 0 ? "{\"items\":[" : ",");
		text_append(reply, "{\"create\":{\"status\":201}}");
	}
	text_append(reply, "]}");
	return reply->failed ? (struct weir_bytes){0} : buffer_bytes(reply);
}

// One request, for as many of the leading documents as the server is thought to take. Returns as
// judge does, or WEIR_CLOSED.
static int send_some(struct es_bulk *bulk, const char *index) {
	struct es_client *client = bulk->client;
	size_t count = 0;
	const struct bulk_document *documents = documents_of(bulk, &count);
	size_t sent = 1;
	size_t size = documents[0].size;
	while (sent < count && size + documents[sent].size <= REQUEST_SIZE >> bulk->halvings)
		size += documents[sent++].size;
	client->expected = reply_if_all_created(sent, &bulk->scratch);
	int result = es_send(
		client, "POST", (struct weir_bytes){bulk->body.data, size},
		"%s/_bulk?filter_path=items.*.status,items.*.error", http_escape(index, "").text);
	const json_t *items = json_object_get(client->reply, "items");
	if (result == 0 && client->reply != NULL && json_array_size(items) != sent)
		return weir_fail(
			client->error, "Elasticsearch has answered for %zu of %zu documents",
			json_array_size(items), sent);
	if (result == 0)
		return settle(bulk, index, sent, items);
	if (result != -1 || (client->status != 413 && client->status != 429))
		return result;
	// A server also answers 429 to a request that could never fit in its memory.
	while (sent > 1 && REQUEST_SIZE >> bulk->halvings > size / 2)
		bulk->halvings++;
	if (client->status == 429)
		return WEIR_AGAIN;
	if (sent > 1)
		return es_forgive(client);
	weir_fail(client->error, "it is larger than the server takes in a request (HTTP 413)");
	return reject(bulk, index, documents) < 0 ? -1 : settle(bulk, index, 1, NULL);
}

// `refusals` counts the requests in a row of which the server has taken nothing.
static int back_off(struct es_bulk *bulk, uint32_t refusals) {
	struct committer *committer = bulk->committer;
	if (refusals > weir_option_integer(committer->stage, "max-retries")) {
		bulk->client->transient = false;
		return error_prefix(
			committer->error, "gave up after %u retries (max-retries)", refusals - 1);
	}
	log_line(
		refusals % REFUSALS_PER_WARNING == 2 ? LOG_WARNING : LOG_DETAIL,
		"stage %s, task %u: %s; trying again", committer->stage->info.name,
		weir_task_info(committer->task)->index, committer->error->text);
	es_forgive(bulk->client);
	// A random share of the pause keeps the tasks from retrying all at once.
	uint64_t half = backoff_pause(refusals) / 2;
	endpoint_set_wait(committer->endpoint, SINK_WAITS_RETRY);
	int result =
		weir_wait(committer->endpoint, -1, 0, (int64_t)(half + arc4random_uniform(half)));
	endpoint_set_wait(committer->endpoint, SINK_WAITS_SERVER);
	return result;
}

static int flush(struct es_bulk *bulk, const char *index) {
	if (bulk->body.failed || bulk->documents.failed) {
		bulk->client->transient = false;
		return error_no_memory(bulk->client->error);
	}
	int result = 0;
	for (uint32_t refusals = 0; result == 0 && bulk->documents.size > 0;) {
		size_t before = bulk->documents.size;
		if (bulk->in_doubt)
			result = drop_stored(bulk, index);
		if (result == 0 && bulk->documents.size > 0)
			result = send_some(bulk, index);
		refusals = bulk->documents.size < before ? 0 : refusals + (result == WEIR_AGAIN);
		if (result == WEIR_AGAIN)
			result = back_off(bulk, refusals);
	}
	return result;
}

int es_bulk_send(struct es_bulk *bulk, const struct write_ahead_log *log, struct weir_bytes items) {
	uint64_t max_rows = weir_option_integer(bulk->committer->stage, "max-rows");
	const char *stage = bulk->committer->stage->info.name;
	snprintf(
		bulk->client->tag, sizeof(bulk->client->tag), "weir-%s-%08x-%u",
		bulk->committer->run->id, XXH32(stage, strlen(stage), 0), log->writer);
	bulk->body.size = bulk->documents.size = 0;
	// The cause of a refusal may have passed by now.
	bulk->halvings -= bulk->halvings > 0;
	int result = 0;
	for (struct weir_bytes rows; result == 0 && items.size > 0;) {
		struct document_head head;
		if (!wal_next_item(&items, &rows) || !bytes_read(&rows, &head, sizeof(head))) {
			bulk->client->transient = false;
			return weir_fail(bulk->client->error, "the saved rows are malformed");
		}
		for (uint64_t index = 0; result == 0 && rows.size > 0; index++) {
			struct weir_bytes row = rows_up_to(rows, 0);
			size_t start = bulk->body.size;
			bytes_take(&rows, row.size);
			document_append(
				&bulk->body, &head, index, buffer_bytes(&log->heading), row,
				&bulk->scratch);
			const struct bulk_document document = {
				bulk->body.size - start, {row.data, row.size - 1}};
			buffer_append(&bulk->documents, &document, sizeof(document));
			// It ends when a document like this one would no longer fit.
			if (bulk->body.size + 2 * document.size > REQUEST_SIZE >> bulk->halvings ||
			    bulk->documents.size / sizeof(document) >= max_rows)
				result = flush(bulk, log->target);
		}
	}
	if (result == 0)
		result = flush(bulk, log->target);
	bulk->in_doubt = result != 0;
	return result;
}

void es_bulk_free(struct es_bulk *bulk) {
	buffer_free(&bulk->body);
	buffer_free(&bulk->documents);
	buffer_free(&bulk->scratch);
}
