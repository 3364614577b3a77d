#include "drivers/connectors/elasticsearch/commit_marker.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"

#include <stdio.h>

#define INDEX "weir_commits"
// A replica that has no node would turn a cluster of one node yellow.
#define SETTINGS \
	"{\"settings\":{\"number_of_shards\":1,\"auto_expand_replicas\":\"0-1\"," \
	"\"translog.durability\":\"request\"},\"mappings\":{\"dynamic\":false}}"
#define WRITERS_PER_REQUEST 16

struct es_marker_id {
	char text[HTTP_TEXT_MAX];
};

static struct es_marker_id id_of(const struct es_markers *markers, uint32_t writer) {
	struct es_marker_id id;
	snprintf(
		id.text, sizeof(id.text), "%s:%u:%s:%s", markers->run, writer, markers->index,
		weir_stage_info(markers->client->stage)->name);
	return id;
}

// Takes over `body`.
static int send_json(struct es_client *client, const char *method, json_t *body, const char *path) {
	int result = es_send_json(client, method, body, path);
	return result == -1 && client->status != 0 ? error_prefix(client->error, "index " INDEX)
						   : result;
}

static int parse_marker(struct es_client *client, json_t *document, struct es_marker *marker) {
	*marker = (struct es_marker){0};
	const json_t *error = json_object_get(document, "error");
	// Any other error of a single document is a shard that is away.
	if (error != NULL && strcmp(es_error_type(error), "index_not_found_exception") != 0)
		return es_fail(
			client, strcmp(es_error_type(error), "security_exception") == 0 ? 403 : 503,
			error);
	if (error != NULL || json_is_false(json_object_get(document, "found")))
		return 0;
	json_int_t numbers[5];
	client->transient = false;
	if (json_unpack(
		    document, "{s:I,s:I,s:{s:I,s:I,s:I,s:I,s:I}}", "_seq_no",
		    &marker->sequence_number, "_primary_term", &marker->primary_term, "_source",
		    "epoch", &numbers[0], "checkpoint", &numbers[1], "offset", &numbers[2],
		    "begun_epoch", &numbers[3], "begun_checkpoint", &numbers[4]) < 0)
		return weir_fail(client->error, "index " INDEX " has a malformed commit marker");
	marker->done = (struct commit_marker){true, numbers[0], numbers[1], numbers[2]};
	marker->begun = (struct commit_marker){true, numbers[3], numbers[4]};
	return 0;
}

// Unlike a search, this sees a write at once.
static int read_some(
	const struct es_markers *markers, uint32_t first, uint32_t count, struct es_marker *found) {
	struct es_client *client = markers->client;
	json_t *ids = json_array();
	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(ids, json_string(id_of(markers, first + i).text));
	int result = send_json(client, "POST", json_pack("{s:o}", "ids", ids), INDEX "/_mget");
	const json_t *documents = json_object_get(client->reply, "docs");
	for (uint32_t i = 0; i < count && result == 0; i++)
		result = parse_marker(client, json_array_get(documents, i), &found[i]);
	return result;
}

int es_markers_read(const struct es_markers *markers, uint32_t writer, struct es_marker *marker) {
	return read_some(markers, writer, 1, marker);
}

// Writers are numbered from 0, and each stores a marker as it starts.
int es_markers_read_newest(const struct es_markers *markers, struct commit_marker *newest) {
	for (uint32_t first = 0, found = 1; found > 0; first += WRITERS_PER_REQUEST) {
		struct es_marker some[WRITERS_PER_REQUEST];
		int result = read_some(markers, first, WRITERS_PER_REQUEST, some);
		if (result != 0)
			return result;
		found = 0;
		for (size_t i = 0; i < WRITERS_PER_REQUEST; i++) {
			const struct commit_marker *begun = &some[i].begun;
			found += begun->exists;
			if (begun->checkpoint > 0)
				*newest = (struct commit_marker){
					true, max_u64(newest->epoch, begun->epoch),
					max_u64(newest->checkpoint, begun->checkpoint)};
		}
	}
	return 0;
}

int es_markers_fail_moved(const struct es_markers *markers) {
	markers->client->transient = true;
	return weir_fail(markers->client->error, "another request has moved the commit marker");
}

// If the user may not create the index, it may exist all the same.
static int create_index(struct es_client *client) {
	int result = es_send(client, "PUT", text_of(SETTINGS), INDEX);
	return result == -1 && (client->status == 400 || client->status == 403) ? es_forgive(client)
										: result;
}

int es_markers_write(const struct es_markers *markers, uint32_t writer, struct es_marker *marker) {
	struct es_client *client = markers->client;
	char path[sizeof(struct http_escaped) + 128];
	int size =
		sprintf(path, INDEX "/_doc/%s?", http_escape(id_of(markers, writer).text, "").text);
	int result = 0;
	if (marker->primary_term != 0) {
		sprintf(path + size,
		        "if_seq_no=%" JSON_INTEGER_FORMAT "&if_primary_term=%" JSON_INTEGER_FORMAT,
		        marker->sequence_number, marker->primary_term);
	} else {
		sprintf(path + size, "op_type=create");
		if ((result = create_index(client)) != 0)
			return result;
	}
	json_t *body = json_pack(
		"{s:I,s:I,s:I,s:I,s:I}", "epoch", (json_int_t)marker->done.epoch, "checkpoint",
		(json_int_t)marker->done.checkpoint, "offset", (json_int_t)marker->done.offset,
		"begun_epoch", (json_int_t)marker->begun.epoch, "begun_checkpoint",
		(json_int_t)marker->begun.checkpoint);
	if ((result = send_json(client, "PUT", body, path)) != 0)
		return result == -1 && client->status == 409 ? es_markers_fail_moved(markers)
							     : result;
	marker->sequence_number = json_integer_value(json_object_get(client->reply, "_seq_no"));
	marker->primary_term = json_integer_value(json_object_get(client->reply, "_primary_term"));
	return 0;
}
