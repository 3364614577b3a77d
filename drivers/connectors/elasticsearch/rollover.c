#include "drivers/connectors/elasticsearch/rollover.h"

#include "dataplane/base/error.h"

#include <stdio.h>
#include <string.h>

#define WAY_OUT "accept that a failure can repeat documents, with 'check-replays: false'"

static int explain(struct es_client *client, const char *target, int result) {
	if (result != -1 || client->transient)
		return result;
	const struct weir_error cause = *client->error;
	return weir_fail(
		client->error,
		"cannot look for documents that %s has already: %s; the user needs the rights "
		"monitor, view_index_metadata, maintenance and read. Or " WAY_OUT,
		target, cause.text);
}

int es_rollover_check_alias(struct es_client *client, const char *name) {
	int result = es_send(
		client, "GET", (struct weir_bytes){0}, "_alias/%s", http_escape(name, "").text);
	if (result != 0)
		return client->status == 404 ? es_forgive(client) : explain(client, name, result);
	bool has_write_index = false;
	bool hides = false;
	const char *index = NULL;
	json_t *found = NULL;
	json_object_foreach (client->reply, index, found) {
		const json_t *alias = json_object_get(json_object_get(found, "aliases"), name);
		has_write_index |= json_is_true(json_object_get(alias, "is_write_index"));
		hides |= json_object_get(alias, "filter") != NULL ||
			!json_equal(
				 json_object_get(alias, "search_routing") ?: json_null(),
				 json_object_get(alias, "index_routing") ?: json_null());
	}
	if (hides)
		return weir_reject(
			client->error,
			"alias %s has a filter or a search_routing, so weir could not find its "
			"documents after a rollover; name an alias without, or " WAY_OUT,
			name);
	if (!has_write_index && json_object_size(client->reply) > 0)
		return weir_reject(
			client->error,
			"alias %s has no index with is_write_index: true, so after a rollover it "
			"would "
			"no longer show the documents that weir has written; set that, or " WAY_OUT,
			name);
	return 0;
}

static int fail_for_now(struct es_client *client, const char *cause) {
	client->transient = true;
	return weir_fail(client->error, "%s", cause);
}

// A server goes on with a request whose connection has closed.
static int check_idle(struct es_client *client) {
	int result =
		es_send(client, "GET", (struct weir_bytes){0},
	                "_tasks?actions=indices:data/write/bulk*&group_by=none"
	                "&filter_path=tasks.headers,node_failures");
	if (result != 0)
		return result;
	if (json_array_size(json_object_get(client->reply, "node_failures")) > 0)
		return fail_for_now(client, "a node of the cluster does not answer");
	size_t i = 0;
	const json_t *task = NULL;
	json_array_foreach (json_object_get(client->reply, "tasks"), i, task) {
		const char *tag = json_string_value(
			json_object_get(json_object_get(task, "headers"), ES_TAG_HEADER));
		if (tag != NULL && strcmp(tag, client->tag) == 0)
			return fail_for_now(
				client, "the server is still working on an earlier request");
	}
	return 0;
}

static int check_whole(struct es_client *client) {
	const json_t *shards = json_object_get(client->reply, "_shards");
	return json_integer_value(json_object_get(shards, "failed")) > 0 ||
			json_is_true(json_object_get(client->reply, "timed_out"))
		? fail_for_now(client, "a shard does not answer")
		: 0;
}

int es_rollover_await_writes(struct es_client *client, const char *target) {
	int result = check_idle(client);
	if (result == 0)
		result =
			es_send(client, "POST", (struct weir_bytes){0}, "%s/_refresh",
		                http_escape(target, "").text);
	return explain(client, target, result == 0 ? check_whole(client) : result);
}

int es_rollover_find(struct es_client *client, const char *target, json_t *ids, json_t **found) {
	char path[sizeof(struct http_escaped) + 128];
	snprintf(
		path, sizeof(path),
		"%s/_search?allow_partial_search_results=false"
		"&filter_path=timed_out,_shards.failed,hits.hits._id",
		http_escape(target, "").text);
	// An index that was copied to another of the alias has its ids twice.
	json_t *query = json_pack(
		"{s:I,s:b,s:{s:{s:o}}}", "size", (json_int_t)json_array_size(ids) * 2, "_source",
		false, "query", "ids", "values", ids);
	*found = json_object();
	int result = es_send_json(client, "POST", query, path);
	if (result != 0 || (result = check_whole(client)) != 0)
		return explain(client, target, result);
	size_t i = 0;
	const json_t *hit = NULL;
	json_array_foreach (json_object_get(json_object_get(client->reply, "hits"), "hits"), i, hit)
		if (json_object_set_new(
			    *found, json_string_value(json_object_get(hit, "_id")), json_true()) <
		    0)
			return error_no_memory(client->error);
	return 0;
}
