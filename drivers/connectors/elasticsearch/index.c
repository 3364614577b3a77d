#include "drivers/connectors/elasticsearch/index.h"

#include "drivers/connectors/elasticsearch/rollover.h"

#include <string.h>

#define DURABILITY "index.translog.durability"

static int check_durable(const struct es_client *client) {
	const char *name = NULL;
	json_t *found = NULL;
	json_object_foreach (client->reply, name, found) {
		const char *durability = json_string_value(
			json_object_get(json_object_get(found, "settings"), DURABILITY));
		if (durability != NULL && strcasecmp(durability, "async") == 0 &&
		    weir_option_integer(client->stage, "require-durable"))
			return weir_reject(
				client->error,
				"index %s has " DURABILITY
				": async, so a crash of the server could lose its "
				"documents unnoticed; set that to request, or accept it with "
				"'require-durable: false'",
				name);
	}
	return 0;
}

int es_check_index(struct es_client *client, const char *index, enum es_index_kind *kind) {
	// The reply leaves out an index that has none of the settings, and each has a uuid.
	int result =
		es_send(client, "GET", (struct weir_bytes){0},
	                "%s/_settings/index.uuid," DURABILITY "?flat_settings=true",
	                http_escape(index, "").text);
	const char *type = es_error_type(json_object_get(client->reply, "error"));
	*kind = result == 0 && json_object_get(client->reply, index) != NULL ? ES_INDEX_PLAIN
		: strcmp(type, "index_not_found_exception") == 0             ? ES_INDEX_ABSENT
									     : ES_INDEX_MAY_ROLL;
	if (result == 0)
		result = check_durable(client);
	else if (result == -1 && (*kind == ES_INDEX_ABSENT || client->status == 403))
		result = es_forgive(client);
	return result == 0 && *kind == ES_INDEX_MAY_ROLL &&
			weir_option_integer(client->stage, "check-replays")
		? es_rollover_check_alias(client, index)
		: result;
}
